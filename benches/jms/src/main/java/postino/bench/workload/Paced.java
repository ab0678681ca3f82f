package postino.bench.workload;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import postino.bench.measure.Metric;
import postino.bench.measure.Sample;
import postino.bench.trial.Ledger;
import postino.bench.trial.Trial;

/** A flow on a fixed schedule. Latency counts from when a message was due to be sent, so a stall delays all behind it. */
final class Paced implements Trial.Play {
    private final Flow flow;
    private final double deliveriesASecond;
    private final double unitsASecond;
    private final int unit;

    Paced(Flow flow, double deliveriesASecond) {
        this.flow = flow;
        this.deliveriesASecond = deliveriesASecond;
        this.unit = flow.sending().unit();
        this.unitsASecond = deliveriesASecond / flow.route().copies() / unit;
    }

    @Override
    public void run(Trial trial) throws Exception {
        int firstMeasured = messagesIn(trial.settings.warmup());
        int end = firstMeasured + messagesIn(trial.settings.measure());
        var nanos = new long[(end - firstMeasured) * flow.route().copies()];
        var count = new AtomicInteger();
        var start = new AtomicLong();

        Ledger ledger = flow.open(trial);
        var consumers = new JmsConsumers(trial, flow, ledger, number -> {
            if (number >= firstMeasured) {
                // The remainder leaves it to the ledger to name a repeat.
                nanos[count.getAndIncrement() % nanos.length] = System.nanoTime() - start.get() - offset(number);
            }
        });
        List<JmsProducer> producers = new ArrayList<>();
        for (int i = 0; i < flow.producers(); i++) {
            producers.add(new JmsProducer(trial, flow, ledger));
        }
        start.set(System.nanoTime());
        for (JmsProducer producer : producers) {
            trial.spawn(() -> {
                for (int first; (first = ledger.issue(unit, end)) < end; ) {
                    awaitTime(start.get() + offset(first));
                    producer.sendUnit(first);
                }
            });
        }
        trial.drain();
        consumers.commitRest();

        Arrays.sort(nanos);
        trial.record("", new Sample()
                .with(Metric.PACE, deliveriesASecond)
                .with(Metric.P50, nanos[nanos.length / 2] / 1e6)
                .with(Metric.P99, nanos[(int) (nanos.length * 0.99)] / 1e6));
    }

    private int messagesIn(double seconds) {
        return (int) Math.ceil(seconds * unitsASecond) * unit;
    }

    /** When a message is due, from the start. Those of one transaction are due together. */
    private long offset(int number) {
        return (long) (number / unit * 1e9 / unitsASecond);
    }

    private static void awaitTime(long due) {
        for (long left; (left = due - System.nanoTime()) > 0; ) {
            LockSupport.parkNanos(left);
        }
    }
}
