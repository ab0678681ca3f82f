package postino.bench;

import static postino.bench.measure.Metric.*;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import postino.bench.broker.Broker;
import postino.bench.measure.Metric;
import postino.bench.measure.Sample;
import postino.bench.measure.Series;

/** Gathers the samples and writes them as Markdown. */
final class Report {
    /** The columns of each table. A workload appears in those whose first column it measured. */
    private static final List<List<Metric>> TABLES = List.of(
            List.of(RATE, BROKER_CPU, CLIENT_CPU, CORES, MEMORY),
            List.of(ON_TIME, LATE_P50, LATE_P99),
            List.of(READY, IDLE_MEMORY));

    private final Options options;
    private final Map<String, Map<Broker, Series>> results = new LinkedHashMap<>();
    private final Series disk = new Series();
    private final List<String> failures = new ArrayList<>();

    Report(Options options) {
        this.options = options;
    }

    void add(String workload, Broker broker, Sample sample) {
        results.computeIfAbsent(workload, w -> new LinkedHashMap<>())
                .computeIfAbsent(broker, b -> new Series())
                .add(sample);
    }

    void addDisk(Sample sample) {
        disk.add(sample);
    }

    void addFailure(String failure) {
        failures.add(failure);
    }

    boolean allCounted() {
        return failures.isEmpty();
    }

    String markdown() {
        var text = new StringBuilder("\nMedian (lowest to highest) of %d runs of %s s on %d cores; URL options: %s.\n"
                .formatted(options.runs, options.seconds, Runtime.getRuntime().availableProcessors(),
                        Objects.requireNonNullElse(options.urlOptions, "none")));
        text.append("A ratio is postino's median over the best other broker's.\n");
        for (List<Metric> columns : TABLES) {
            String rows = rows(columns);
            if (!rows.isEmpty()) {
                text.append(header("workload | broker", columns)).append(rows);
            }
        }
        List<Metric> writes = List.of(APPENDS, OVERWRITES);
        text.append(header("ceiling | of", writes)).append(row("disk | synced 1 KiB writes", writes, disk::summary));
        failures.forEach(failure -> text.append("\n**FAILED, not counted:** ").append(failure).append('\n'));
        return text.toString();
    }

    private String rows(List<Metric> columns) {
        var text = new StringBuilder();
        results.forEach((workload, brokers) -> {
            if (!brokers.values().iterator().next().has(columns.get(0))) {
                return;
            }
            brokers.forEach((broker, series) -> text.append(row(workload + " | " + broker, columns, series::summary)));
            if (brokers.size() > 1 && brokers.containsKey(Broker.POSTINO)) {
                text.append(row(workload + " | **ratio**", columns, metric -> ratio(brokers, metric)));
            }
        });
        return text.toString();
    }

    private static String ratio(Map<Broker, Series> brokers, Metric metric) {
        Stream<Double> peers = brokers.keySet().stream()
                .filter(broker -> broker != Broker.POSTINO)
                .map(broker -> brokers.get(broker).median(metric));
        double ours = brokers.get(Broker.POSTINO).median(metric);
        return metric.best(peers)
                .filter(best -> best > 0)
                .map(best -> String.format(Locale.ROOT, "**%.2fx**", ours / best))
                .orElse("");
    }

    private static String header(String twoLabels, List<Metric> columns) {
        return "\n" + row(twoLabels, columns, Metric::label) + row("--- | ---", columns, metric -> "---:");
    }

    private static String row(String twoLabels, List<Metric> columns, Function<Metric, String> cell) {
        return "| " + twoLabels + " | " + String.join(" | ", columns.stream().map(cell).toList()) + " |\n";
    }
}
