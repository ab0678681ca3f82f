package postino.bench.trial;

import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/** Raises the alarm when a count stands still, since most JMS calls would wait for ever. */
final class Watchdog implements AutoCloseable {
    static final int PATIENCE_SECONDS = 20;

    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    private long last;
    private int stillSeconds;

    Watchdog(LongSupplier progress, Runnable alarm) {
        timer.scheduleWithFixedDelay(() -> {
            long now = progress.getAsLong();
            stillSeconds = now == last ? stillSeconds + 1 : 0;
            last = now;
            if (stillSeconds == PATIENCE_SECONDS) {
                alarm.run();
            }
        }, 1, 1, TimeUnit.SECONDS);
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }
}
