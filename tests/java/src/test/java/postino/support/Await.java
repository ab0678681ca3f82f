package postino.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;

/** Waiting with a deadline. */
public final class Await {
    /** Only a failing test waits this long. */
    public static final long PATIENCE_MS = 10_000;

    public interface Check {
        void run() throws Exception;
    }

    /** Repeats the assertions until they hold, for state that announces no change. */
    public static void eventually(Check check) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(PATIENCE_MS);
        while (true) {
            try {
                check.run();
                return;
            } catch (AssertionError notYet) {
                if (System.nanoTime() - deadline > 0) {
                    throw notYet;
                }
                Thread.sleep(10);
            }
        }
    }

    public static <T> T event(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE_MS, TimeUnit.MILLISECONDS);
        assertThat(event).as("an event within %d ms", PATIENCE_MS).isNotNull();
        return event;
    }

    /** Returns once the wall clock, which the broker shares, is past this time. */
    public static void clockPast(long epochMs) throws InterruptedException {
        for (long left; (left = epochMs - System.currentTimeMillis()) >= 0; ) {
            Thread.sleep(left + 5);
        }
    }

    private Await() {}
}
