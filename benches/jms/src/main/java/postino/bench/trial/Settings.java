package postino.bench.trial;

/** What the command line says of each run. Times are in seconds. */
public record Settings(
        double warmup, double longestWarmup, double measure, double schedule, int backlog, String urlOptions) {}
