package postino.bench.measure;

import java.util.EnumMap;
import java.util.Map;
import java.util.stream.Collectors;

/** The figures of one run. */
public final class Sample {
    final Map<Metric, Double> values = new EnumMap<>(Metric.class);

    public Sample with(Metric metric, double value) {
        values.put(metric, value);
        return this;
    }

    @Override
    public String toString() {
        return values.keySet().stream()
                .map(metric -> metric.format(values.get(metric)) + " " + metric.label())
                .collect(Collectors.joining(", "));
    }
}
