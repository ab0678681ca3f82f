package postino.bench.measure;

import java.util.Locale;

/** Everything that a run can measure. */
public enum Metric {
    RATE("deliveries/s", 0, Better.HIGHER),
    BROKER_CPU("broker CPU us/delivery", 1, Better.LOWER),
    CLIENT_CPU("client CPU us/delivery", 1, Better.NEITHER),
    CORES("cores busy", 2, Better.NEITHER),
    COMPILING("of them compiling", 2, Better.NEITHER),
    MEMORY("resident MB", 0, Better.LOWER),
    PACE("paced deliveries/s", 0, Better.NEITHER),
    P50("p50 ms", 2, Better.LOWER),
    P99("p99 ms", 2, Better.LOWER),
    ON_TIME("% within 100 ms", 2, Better.HIGHER),
    LATE_P50("p50 ms late", 1, Better.LOWER),
    LATE_P99("p99 ms late", 1, Better.LOWER),
    READY("ms to ready", 0, Better.LOWER),
    IDLE_MEMORY("idle resident MB", 1, Better.LOWER),
    APPENDS("deliveries/s, appending", 0, Better.HIGHER),
    OVERWRITES("deliveries/s, overwriting", 0, Better.HIGHER);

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

    /** Whether more or less of it makes a broker better. */
    public boolean ranks() {
        return better != Better.NEITHER;
    }

    public boolean atLeastAsGood(double value, double other) {
        return better == Better.HIGHER ? value >= other : value <= other;
    }

    public String format(double value) {
        return String.format(Locale.ROOT, "%,." + decimals + "f", value);
    }
}
