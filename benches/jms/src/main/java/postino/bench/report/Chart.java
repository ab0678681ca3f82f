package postino.bench.report;

import static postino.bench.broker.Contestant.POSTINO;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Locale;
import postino.bench.broker.Contestant;
import postino.bench.measure.Metric;

/** Draws each workload's rate and CPU as bars: postino's beside the better peer's, with a mark at the target. */
final class Chart {
    private static final int LABELS = 220;
    private static final int BARS = 240;
    private static final int PANEL = BARS + 170;
    private static final int TOP = 58;
    private static final int ROW = 40;
    private static final int BAR = 14;
    private static final String OURS = "#1f6fb5";
    private static final String THEIRS = "#a9afb6";

    private final List<Row> rows;
    private final StringBuilder svg = new StringBuilder();

    Chart(List<Row> rows) {
        this.rows = rows;
    }

    String svg() {
        int width = LABELS + 2 * PANEL;
        int height = TOP + ROW * rows.size();
        add("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' width='%1$d' height='%2$d'"
                + " font-family='sans-serif' font-size='12'>", width, height);
        add("<title>postino beside the better peer</title><rect width='100%%' height='100%%' fill='white'/>");
        for (int i = 0; i < rows.size(); i++) {
            add("<text x='%d' y='%d' text-anchor='end'>%s</text>", LABELS - 10, TOP + i * ROW + BAR + 4, rows.get(i).name);
        }
        panel(LABELS, Metric.RATE, "Deliveries a second (longer is better)");
        panel(LABELS + PANEL, Metric.BROKER_CPU, "Broker CPU µs a delivery (shorter is better)");
        add("<text x='%d' y='40' fill='#555'>postino is blue. Each pair has its own scale, and a black line marks the"
                + " target.</text></svg>", LABELS);
        return svg.toString();
    }

    private void panel(int left, Metric metric, String title) {
        add("<text x='%d' y='20' font-weight='bold'>%s</text>", left, title);
        for (int i = 0; i < rows.size(); i++) {
            Row row = rows.get(i);
            int top = TOP + i * ROW;
            row.ratio(POSTINO, metric).ifPresent(ratio -> pair(left, top, row, metric, ratio));
        }
    }

    private void pair(int left, int top, Row row, Metric metric, double ratio) {
        Contestant peer = row.betterPeer(metric).orElseThrow();
        double target = row.targets.getOrDefault(metric, 0.0);
        double scale = BARS / Math.max(Math.max(1, ratio), target);
        bar(left, top, ratio * scale, OURS);
        bar(left, top + BAR, scale, THEIRS);
        label(left + Math.max(ratio, target) * scale, top, metric.format(row.of(POSTINO).median(metric)) + ", " + brief(ratio) + "×");
        label(left + scale, top + BAR, metric.format(row.of(peer).median(metric)) + ", " + peer);
        if (target > 0) {
            add("<rect x='%.1f' y='%d' width='2' height='%d'/>", left + target * scale - 1, top - 3, BAR + 2);
        }
    }

    private void bar(int left, int top, double length, String colour) {
        add("<rect x='%d' y='%d' width='%.1f' height='%d' fill='%s'/>", left, top, length, BAR - 1, colour);
    }

    private void label(double left, int top, String text) {
        add("<text x='%.1f' y='%d' font-size='11'>%s</text>", left + 5, top + BAR - 3, text);
    }

    private void add(String format, Object... values) {
        svg.append(String.format(Locale.ROOT, format, values)).append('\n');
    }

    /** Two significant digits at most. */
    static String brief(double value) {
        return BigDecimal.valueOf(value).round(new MathContext(2)).stripTrailingZeros().toPlainString();
    }
}
