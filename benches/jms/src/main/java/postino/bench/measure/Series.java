package postino.bench.measure;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Repeated runs of the same thing. */
public final class Series {
    private final List<Sample> samples = new ArrayList<>();

    public void add(Sample sample) {
        samples.add(sample);
    }

    public boolean has(Metric metric) {
        return sorted(metric).length > 0;
    }

    public double median(Metric metric) {
        double[] values = sorted(metric);
        return (values[(values.length - 1) / 2] + values[values.length / 2]) / 2;
    }

    /** The median, and the spread if there is more than one run. Empty if there is none. */
    public String summary(Metric metric) {
        double[] values = sorted(metric);
        if (values.length == 0) {
            return "";
        }
        String spread = " (%s to %s)".formatted(metric.format(values[0]), metric.format(values[values.length - 1]));
        return metric.format(median(metric)) + (values.length > 1 ? spread : "");
    }

    private double[] sorted(Metric metric) {
        return samples.stream().map(sample -> sample.values.get(metric)).filter(Objects::nonNull)
                .mapToDouble(Double::doubleValue).sorted().toArray();
    }
}
