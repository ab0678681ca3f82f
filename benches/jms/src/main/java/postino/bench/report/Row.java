package postino.bench.report;

import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import postino.bench.broker.Contestant;
import postino.bench.measure.Metric;
import postino.bench.measure.Series;

/** All that was measured of one workload, or one part of it, through one protocol. */
public final class Row {
    public final Series disk = new Series();

    final String name;
    final Map<Metric, Double> targets;
    final Map<Contestant, Series> results = new EnumMap<>(Contestant.class);

    Row(String name, Map<Metric, Double> targets) {
        this.name = name;
        this.targets = targets;
    }

    public Series of(Contestant contestant) {
        return results.computeIfAbsent(contestant, absent -> new Series());
    }

    public Optional<Double> median(Contestant contestant, Metric metric) {
        return Optional.ofNullable(results.get(contestant)).filter(series -> series.has(metric))
                .map(series -> series.median(metric));
    }

    /** Each metric has its own better peer, so postino must beat the best of both. */
    public Optional<Contestant> betterPeer(Metric metric) {
        return results.keySet().stream()
                .filter(contestant -> contestant.isPeer() && metric.ranks() && of(contestant).has(metric))
                .reduce((a, b) -> metric.atLeastAsGood(of(a).median(metric), of(b).median(metric)) ? a : b);
    }

    /** A contestant's median over the better peer's. */
    Optional<Double> ratio(Contestant contestant, Metric metric) {
        return betterPeer(metric).flatMap(peer -> median(peer, metric)).filter(theirs -> theirs > 0)
                .flatMap(theirs -> median(contestant, metric).map(ours -> ours / theirs));
    }

    boolean has(Metric metric) {
        return results.values().stream().anyMatch(series -> series.has(metric));
    }
}
