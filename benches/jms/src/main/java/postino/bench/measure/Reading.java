package postino.bench.measure;

import java.io.IOException;

/** The meters at one instant. Two readings make a sample. */
public record Reading(long nanos, long deliveries, Usage broker, Usage client) {
    public static Reading take(long brokerPid, long deliveries) throws IOException {
        return new Reading(System.nanoTime(), deliveries, Usage.of(brokerPid), Usage.of(ProcessHandle.current().pid()));
    }

    public Sample since(Reading start) {
        double seconds = (nanos - start.nanos) / 1e9;
        long count = deliveries - start.deliveries;
        if (count == 0) {
            throw new IllegalStateException("nothing was delivered while measuring");
        }
        return new Sample()
                .with(Metric.RATE, count / seconds)
                .with(Metric.BROKER_CPU, (broker.working() - start.broker.working()) * 1e6 / count)
                .with(Metric.CLIENT_CPU, (client.working() - start.client.working()) * 1e6 / count)
                .with(Metric.CORES, (cpu() - start.cpu()) / seconds)
                .with(Metric.COMPILING, compilingSince(start))
                .with(Metric.MEMORY, broker.residentMb());
    }

    /** Cores that the two sides' JIT compilers have kept busy. */
    public double compilingSince(Reading start) {
        return (compiling() - start.compiling()) * 1e9 / (nanos - start.nanos);
    }

    private double cpu() {
        return broker.cpu() + client.cpu();
    }

    private double compiling() {
        return broker.compiling() + client.compiling();
    }
}
