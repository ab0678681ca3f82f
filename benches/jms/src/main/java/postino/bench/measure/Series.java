package postino.bench.measure;

import java.util.ArrayList;
import java.util.List;

/** Repeated runs of the same thing. */
public final class Series {
    private final List<Sample> samples = new ArrayList<>();

    public void add(Sample sample) {
        samples.add(sample);
    }

    public boolean has(Metric metric) {
        return samples.get(0).values.containsKey(metric);
    }

    public double median(Metric metric) {
        double[] values = sorted(metric);
        return (values[(values.length - 1) / 2] + values[values.length / 2]) / 2;
    }

    /** The median, and the spread if there is more than one run. */
    public String summary(Metric metric) {
        double[] values = sorted(metric);
        String spread = " (%s to %s)".formatted(metric.format(values[0]), metric.format(values[values.length - 1]));
        return metric.format(median(metric)) + (values.length > 1 ? spread : "");
    }

    private double[] sorted(Metric metric) {
        return samples.stream().mapToDouble(sample -> sample.values.get(metric)).sorted().toArray();
    }
}
