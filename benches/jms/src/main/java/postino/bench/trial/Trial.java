package postino.bench.trial;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import postino.bench.broker.Contestant;
import postino.bench.broker.Protocol;
import postino.bench.broker.Server;
import postino.bench.measure.Reading;
import postino.bench.measure.Sample;
import postino.bench.measure.Usage;
import postino.bench.standin.StandIn;

/** One run of one workload on one broker: its threads, its phases, and the first thing that went wrong. */
public final class Trial {
    /** Time for a repeat to show itself after the last expected delivery. */
    public static final double GRACE_SECONDS = 0.1;
    /** Both sides are warm once their compilers have used less than this of a core, in each of two looks. */
    private static final double CALM_CORES = 0.1;
    private static final double LOOK_SECONDS = 0.5;
    private static final double RESTING_CORES = 0.15;
    private static final double REST_SECONDS = 0.1;
    private static final int MOST_RESTS = 100;
    private static final AtomicInteger COUNT = new AtomicInteger();

    public interface Play {
        void run(Trial trial) throws Exception;
    }

    public interface Step {
        void run() throws Exception;
    }

    public interface Handler {
        void handle(Message message) throws Exception;
    }

    /** For a queue or topic that no earlier run has used. */
    public final String name = "bench" + COUNT.incrementAndGet();
    public final Server server;
    public final Contestant contestant;
    public final Protocol protocol;
    public final Settings settings;
    public final Clients clients = new Clients(this);

    private final AtomicReference<Exception> failure = new AtomicReference<>();
    private final List<Thread> senders = new ArrayList<>();
    private final Map<String, Sample> samples = new LinkedHashMap<>();
    private final AtomicInteger advances = new AtomicInteger();
    private volatile boolean sending = true;
    private volatile boolean restarting;
    private volatile Ledger ledger = new Ledger(0, 0);
    private int fanOut = 1;

    public Trial(Server server, Contestant contestant, Protocol protocol, Settings settings) {
        this.server = server;
        this.contestant = contestant;
        this.protocol = protocol;
        this.settings = settings;
    }

    /** Returns what was recorded, by the part of the workload. A failure leaves the broker killed. */
    public Map<String, Sample> run(Play play) throws Exception {
        try (var watchdog = new Watchdog(this::progress, this::stalled)) {
            play.run(this);
            clients.close();
            throwFailure();
            awaitRest();
            return samples;
        } catch (Exception e) {
            fail(e);
            sending = false;
            senders.forEach(Thread::interrupt);
            // Without a broker to answer, closing is quick and cannot hang.
            server.kill();
            clients.close();
            throw failure.get();
        }
    }

    /** Lets the broker finish tidying up, which would otherwise be done in the next one's turn. */
    private void awaitRest() throws Exception {
        double last = Usage.of(server.pid()).cpu();
        for (int i = 0; i < MOST_RESTS; i++) {
            pause(REST_SECONDS);
            advance();
            double now = Usage.of(server.pid()).cpu();
            if ((now - last) / REST_SECONDS < RESTING_CORES) {
                return;
            }
            last = now;
        }
    }

    /** @param part empty for a workload that has only one */
    public void record(String part, Sample sample) {
        samples.put(part, sample);
    }

    /** Opens the run's ledger, for bodies of this size that are each delivered {@code copies} times. */
    public Ledger openLedger(int bodyBytes, int copies) {
        ledger = new Ledger(bodyBytes, copies);
        return ledger;
    }

    /** Says how many consumers get each send. The stand-in learns it from the ids of clients that connect later. */
    public void fanOut(int consumers) {
        fanOut = consumers;
    }

    public String nextClientId() {
        return name + "-" + advances.incrementAndGet() + StandIn.FAN_OUT_MARK + fanOut;
    }

    public void listen(MessageConsumer consumer, Handler handler) throws JMSException {
        advance();
        consumer.setMessageListener(message -> {
            try {
                handler.handle(message);
            } catch (Exception e) {
                fail(e);
            }
        });
    }

    /** For a consumer with no prefetch, which cannot have a listener. It ends when the consumer is closed. */
    public void pull(MessageConsumer consumer, Handler handler) {
        new Thread(() -> {
            try {
                for (Message message; (message = consumer.receive()) != null; ) {
                    handler.handle(message);
                }
            } catch (Exception e) {
                if (!(e instanceof JMSException) || sending || ledger.missing() > 0) {
                    fail(e);
                }
            }
        }, "puller").start();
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

    /** Repeats each step on its own thread, until measuring ends. */
    public void repeat(List<Step> steps) {
        for (Step step : steps) {
            spawn(() -> {
                while (sending) {
                    step.run();
                }
            });
        }
    }

    public boolean sending() {
        return sending;
    }

    /** Measures the running senders once warm and past {@code leastWarmup} deliveries, and then stops them. */
    public void measureSteady(int leastWarmup) throws Exception {
        long begun = System.nanoTime();
        await(() -> ledger.delivered() >= leastWarmup);
        Reading start = warmUp(begun);
        pause(settings.measure());
        Reading end = read();
        sending = false;
        drain();
        record("", end.since(start));
    }

    private Reading warmUp(long begun) throws Exception {
        Reading last = read();
        int calmLooks = 0;
        while (true) {
            pause(LOOK_SECONDS);
            Reading now = read();
            calmLooks = now.compilingSince(last) < CALM_CORES ? calmLooks + 1 : 0;
            double least = calmLooks >= 2 ? 0 : settings.longestWarmup();
            if ((now.nanos() - begun) / 1e9 >= Math.max(settings.warmup(), least)) {
                return now;
            }
            last = now;
        }
    }

    public Reading read() throws IOException {
        return read(ledger.delivered());
    }

    public Reading read(long count) throws IOException {
        return Reading.take(server.pid(), count);
    }

    public void awaitSenders() throws Exception {
        await(() -> senders.stream().noneMatch(Thread::isAlive));
        throwFailure();
    }

    /** Waits for the senders to end and all that they sent to arrive. A loss ends here, by the watchdog. */
    public void drain() throws Exception {
        awaitSenders();
        await(() -> ledger.missing() == 0);
        pause(GRACE_SECONDS);
    }

    /** Closes the clients, stops the broker cleanly and starts it again on the same store. */
    public void restart() throws Exception {
        clients.close();
        restarting = true;
        server.stop();
        server.start();
        restarting = false;
    }

    public void pause(double seconds) throws Exception {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        await(() -> System.nanoTime() - end >= 0);
    }

    public void await(BooleanSupplier done) throws Exception {
        while (!done.getAsBoolean()) {
            throwFailure();
            Thread.sleep(20);
        }
    }

    /** Tells the watchdog of progress that is neither a send nor a delivery. */
    public void advance() {
        advances.incrementAndGet();
    }

    private long progress() {
        // A restart has a patience of its own.
        return restarting ? System.nanoTime() : advances.get() + ledger.issued() + ledger.delivered();
    }

    private void stalled() {
        fail(new IllegalStateException("LOST or stalled: nothing moved for %d s, after %,d deliveries and with %,d missing"
                .formatted(Watchdog.PATIENCE_SECONDS, ledger.delivered(), ledger.missing())));
        // This frees any thread that is waiting for the broker's answer.
        server.kill();
    }

    void fail(Exception e) {
        failure.compareAndSet(null, e);
    }

    private void throwFailure() throws Exception {
        if (failure.get() != null) {
            throw failure.get();
        }
    }
}
