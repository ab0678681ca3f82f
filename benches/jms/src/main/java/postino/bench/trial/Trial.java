package postino.bench.trial;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import postino.bench.broker.BrokerProcess;
import postino.bench.measure.Reading;
import postino.bench.measure.Sample;

/** One run of one workload on one broker: its threads, its phases, and the first thing that went wrong. */
public final class Trial {
    /** Time for a repeat to show itself after the last expected delivery. */
    private static final double GRACE_SECONDS = 0.2;

    public interface Script {
        Sample run(Trial trial) throws Exception;
    }

    public interface Step {
        void run() throws Exception;
    }

    public interface Handler {
        void handle(Message message) throws Exception;
    }

    public final BrokerProcess process;
    public final Timing timing;
    public final Clients clients;

    private final AtomicReference<Exception> failure = new AtomicReference<>();
    private final List<Thread> senders = new ArrayList<>();
    private volatile boolean sending = true;
    private volatile Ledger ledger = new Ledger(0, 0);
    private volatile int listeners;

    private Trial(BrokerProcess process, String urlOptions, Timing timing) {
        this.process = process;
        this.timing = timing;
        this.clients = new Clients(process, urlOptions, this::fail);
    }

    public static Sample run(BrokerProcess process, String urlOptions, Timing timing, Script script) throws Exception {
        var trial = new Trial(process, urlOptions, timing);
        try (var watchdog = new Watchdog(trial::progress, trial::stalled)) {
            Sample sample = script.run(trial);
            trial.throwFailure();
            return sample;
        } catch (Exception e) {
            trial.fail(e);
            throw trial.failure.get();
        } finally {
            trial.sending = false;
            trial.senders.forEach(Thread::interrupt);
            // Without a broker to answer, closing is quick and cannot hang.
            process.close();
            trial.clients.close();
        }
    }

    /** Opens the run's ledger, for bodies of this size that are each delivered {@code copies} times. */
    public Ledger openLedger(int bodyBytes, int copies) {
        ledger = new Ledger(bodyBytes, copies);
        return ledger;
    }

    public void listen(MessageConsumer consumer, Handler handler) throws JMSException {
        listeners++;
        consumer.setMessageListener(message -> {
            try {
                handler.handle(message);
            } catch (Exception e) {
                fail(e);
            }
        });
    }

    /** Runs a sender on a thread of its own. */
    public void spawn(Step sender) {
        var thread = new Thread(() -> {
            try {
                sender.run();
            } catch (Exception e) {
                fail(e);
            }
        }, "sender-" + senders.size());
        senders.add(thread);
        thread.start();
    }

    /** Repeats each step on its own thread, and measures once warm and past {@code leastWarmup} deliveries. */
    public Sample measureSteady(List<Step> steps, int leastWarmup) throws Exception {
        for (Step step : steps) {
            spawn(() -> {
                while (sending) {
                    step.run();
                }
            });
        }
        pause(timing.warmup());
        await(() -> ledger.delivered() >= leastWarmup);
        Reading start = read();
        pause(timing.measure());
        Reading end = read();
        sending = false;
        drain();
        return end.since(start);
    }

    public Reading read() throws IOException {
        return Reading.take(process.pid(), ledger.delivered());
    }

    /** Waits for the senders to end and all that they sent to arrive. A loss ends here, by the watchdog. */
    public void drain() throws Exception {
        await(() -> senders.stream().noneMatch(Thread::isAlive) && ledger.missing() == 0);
        pause(GRACE_SECONDS);
    }

    public void pause(double seconds) throws Exception {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        await(() -> System.nanoTime() - end >= 0);
    }

    private void await(BooleanSupplier done) throws Exception {
        while (!done.getAsBoolean()) {
            throwFailure();
            Thread.sleep(50);
        }
    }

    private long progress() {
        return listeners + ledger.issued() + ledger.delivered();
    }

    private void stalled() {
        fail(new IllegalStateException("LOST or stalled: nothing moved for %d s, after %,d deliveries and with %,d missing"
                .formatted(Watchdog.PATIENCE_SECONDS, ledger.delivered(), ledger.missing())));
        // This frees any thread that is waiting for the broker's answer.
        process.kill();
    }

    private void fail(Exception e) {
        failure.compareAndSet(null, e);
    }

    private void throwFailure() throws Exception {
        if (failure.get() != null) {
            throw failure.get();
        }
    }
}
