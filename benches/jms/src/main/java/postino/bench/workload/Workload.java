package postino.bench.workload;

import postino.bench.trial.Trial;

/** A load under its name in the report. */
public record Workload(String name, Trial.Script script) {}
