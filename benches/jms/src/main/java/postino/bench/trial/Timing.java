package postino.bench.trial;

/** How long the phases of a run last, in seconds. */
public record Timing(double warmup, double measure, double schedule) {}
