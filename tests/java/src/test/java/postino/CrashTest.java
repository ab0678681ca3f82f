package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.eventually;
import static postino.support.Client.INDIVIDUAL_ACKNOWLEDGE;
import static postino.support.Client.SYNC_SENDS;
import static postino.support.Client.prefetch;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.produce;
import static postino.support.Messages.text;
import static postino.support.Messages.texts;
import static postino.support.Messages.untilEnd;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OwnBroker;

/** SIGKILL while clients are busy, and what is there afterwards. */
@OwnBroker
class CrashTest extends JmsTest {
    private static final int BATCH = 10;

    private final List<Future<?>> load = new ArrayList<>();

    private interface Step {
        void run(int round) throws JMSException;
    }

    /** Repeats the step until the broker is gone. */
    private void repeat(Step step) {
        load.add(inBackground(() -> {
            try {
                for (int round = 0; ; round++) {
                    step.run(round);
                }
            } catch (JMSException killed) {
                return null;
            }
        }));
    }

    private void killUnderLoadAndRestart() throws Exception {
        assertThat(load).as("clients at work").noneMatch(Future::isDone);
        broker.kill();
        for (Future<?> client : load) {
            client.get();
        }
        load.clear();
        broker.start();
    }

    private static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive();
        if (message == null) {
            throw new JMSException("the connection is gone");
        }
        return message;
    }

    private static String[] batch(String id) {
        return IntStream.range(0, BATCH).mapToObj(part -> id + "/" + part).toArray(String[]::new);
    }

    /** Starts producers that add each text to the set once its send has returned. */
    private Set<String> startProducers(String prefix) throws JMSException {
        Set<String> confirmed = ConcurrentHashMap.newKeySet();
        for (String id : List.of("a", "b", "c", "d")) {
            Session session = session(connect());
            MessageProducer producer = session.createProducer(queue);
            repeat(round -> {
                producer.send(session.createTextMessage(prefix + id + round));
                confirmed.add(prefix + id + round);
            });
        }
        return confirmed;
    }

    /** Everything in the queue. Unlike {@link #drain} it prefetches, for there are thousands. */
    private List<Message> recovered(Queue source) throws JMSException {
        send(source, "end");
        return untilEnd(consumer(source));
    }

    private static void assertNoneMissing(Set<String> confirmed, List<String> found) {
        Set<String> missing = new HashSet<>(confirmed);
        found.forEach(missing::remove);
        assertThat(missing).as("confirmed but lost").isEmpty();
    }

    @Test
    void everyConfirmedSendIsThereOnceThroughSeveralKills() throws Exception {
        Set<String> confirmed = new HashSet<>();
        for (int kill = 0; kill < 3; kill++) {
            Set<String> sent = startProducers(kill + "-");
            eventually(() -> assertThat(sent.size()).isGreaterThan(300));
            killUnderLoadAndRestart();
            confirmed.addAll(sent);
        }

        List<String> found = texts(recovered(queue));
        assertNoneMissing(confirmed, found);
        assertThat(found).doesNotHaveDuplicates();
        // Each of the four producers had at most one send unanswered at each kill.
        assertThat(found.size()).isLessThanOrEqualTo(confirmed.size() + 3 * 4);
    }

    @Test
    void everyCommitIsWholeAndNoOpenTransactionIsThere() throws Exception {
        session(connectAs(name)).createDurableSubscriber(topic, "all").close();
        Session open = transacted(connect(SYNC_SENDS));
        produce(open, queue, batch("open"));
        produce(open, topic, batch("open"));
        Set<String> committed = ConcurrentHashMap.newKeySet();
        for (String id : List.of("a", "b", "c")) {
            Session session = transacted(connect());
            repeat(round -> {
                produce(session, queue, batch(id + round));
                produce(session, topic, batch(id + round));
                session.commit();
                committed.addAll(List.of(batch(id + round)));
            });
        }
        eventually(() -> assertThat(committed.size()).isGreaterThan(100 * BATCH));
        killUnderLoadAndRestart();

        List<String> queued = texts(recovered(queue));
        assertNoneMissing(committed, queued);
        assertThat(queued).doesNotHaveDuplicates().noneMatch(text -> text.startsWith("open"));
        assertThat(queued.stream().collect(Collectors.groupingBy(text -> text.split("/")[0], Collectors.counting())))
                .allSatisfy((id, parts) -> assertThat(parts).as(id).isEqualTo(BATCH));

        send(topic, "end");
        List<String> published = texts(untilEnd(session(connectAs(name)).createDurableSubscriber(topic, "all")));
        assertThat(published.stream().sorted().toList()).isEqualTo(queued.stream().sorted().toList());
    }

    @Test
    void aTransactedWorkerLeavesEachMessageInExactlyOneQueue() throws Exception {
        Queue done = Client.queue("done");
        Set<String> confirmed = startProducers("");
        Set<String> moved = ConcurrentHashMap.newKeySet();
        for (int workers = 0; workers < 2; workers++) {
            Session session = transacted(connect(prefetch(20)));
            MessageConsumer consumer = session.createConsumer(queue);
            repeat(round -> {
                String[] texts = {text(receive(consumer)), text(receive(consumer)), text(receive(consumer))};
                produce(session, done, texts);
                session.commit();
                moved.addAll(List.of(texts));
            });
        }
        eventually(() -> assertThat(moved.size()).isGreaterThan(300));
        killUnderLoadAndRestart();

        List<String> found = new ArrayList<>(texts(recovered(done)));
        assertNoneMissing(moved, found);
        found.addAll(texts(recovered(queue)));
        assertNoneMissing(confirmed, found);
        assertThat(found).doesNotHaveDuplicates();
    }

    @Test
    @DiffersFromActiveMq("forgets in a crash what it had delivered")
    void whateverComesTwiceIsFlagged() throws Exception {
        Set<String> confirmed = startProducers("");
        Set<String> seen = ConcurrentHashMap.newKeySet();
        MessageConsumer consumer = session(connect(), INDIVIDUAL_ACKNOWLEDGE).createConsumer(queue);
        repeat(round -> {
            Message message = receive(consumer);
            seen.add(text(message));
            // Some are left unacknowledged, so that there are always repeats.
            if (round % 10 != 0) {
                message.acknowledge();
            }
        });
        eventually(() -> assertThat(seen.size()).isGreaterThan(500));
        killUnderLoadAndRestart();

        List<Message> found = recovered(queue);
        assertNoneMissing(confirmed, Stream.concat(seen.stream(), texts(found).stream()).toList());
        List<Message> repeats = found.stream().filter(message -> seen.contains(text(message))).toList();
        assertThat(deliveries(repeats)).isNotEmpty().noneMatch(delivery -> delivery.endsWith(" x1"));
    }
}
