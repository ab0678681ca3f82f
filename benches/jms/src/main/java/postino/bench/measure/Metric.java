package postino.bench.measure;

import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/** Everything that a run can measure. */
public enum Metric {
    RATE("deliveries/s", 0, Better.HIGHER),
    BROKER_CPU("broker CPU us/delivery", 1, Better.LOWER),
    CLIENT_CPU("client CPU us/delivery", 1, Better.LOWER),
    CORES("cores busy", 2, Better.NEITHER),
    COMPILING("of them compiling", 2, Better.NEITHER),
    MEMORY("resident MB", 0, Better.LOWER),
    ON_TIME("% within 100 ms", 2, Better.HIGHER),
    LATE_P50("p50 ms late", 1, Better.LOWER),
    LATE_P99("p99 ms late", 1, Better.LOWER),
    READY("ms to ready", 0, Better.LOWER),
    IDLE_MEMORY("idle resident MB", 1, Better.LOWER),
    APPENDS("appends/s", 0, Better.HIGHER),
    OVERWRITES("overwrites/s", 0, Better.HIGHER);

    private enum Better { HIGHER, LOWER, NEITHER }

    private final String label;
    private final int decimals;
    private final Better better;

    Metric(String label, int decimals, Better better) {
        this.label = label;
        this.decimals = decimals;
        this.better = better;
    }

    public String label() {
        return label;
    }

    public Optional<Double> best(Stream<Double> values) {
        return switch (better) {
            case HIGHER -> values.max(Double::compare);
            case LOWER -> values.min(Double::compare);
            case NEITHER -> Optional.empty();
        };
    }

    String format(double value) {
        return String.format(Locale.ROOT, "%,." + decimals + "f", value);
    }
}
