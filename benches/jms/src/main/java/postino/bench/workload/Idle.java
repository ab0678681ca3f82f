package postino.bench.workload;

import postino.bench.measure.Metric;
import postino.bench.measure.Sample;
import postino.bench.measure.Usage;
import postino.bench.trial.Trial;

/** No load: what it costs to start on an empty store and do nothing. */
final class Idle implements Trial.Script {
    private static final double SETTLE_SECONDS = 1;

    @Override
    public Sample run(Trial trial) throws Exception {
        trial.pause(SETTLE_SECONDS);
        return new Sample()
                .with(Metric.READY, trial.process.readyMillis())
                .with(Metric.IDLE_MEMORY, Usage.of(trial.process.pid()).residentMb());
    }
}
