package postino;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.eventually;
import static postino.support.Client.IS_QPID;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.expect;
import static postino.support.Messages.text;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OpenWireOnly;

class MessageGroupTest extends JmsTest {
    /** Sends each text in the group named by what stands before its slash. The text "x/last" closes its group. */
    private void sendGrouped(Stream<String> texts) throws JMSException {
        Session session = transacted(connect());
        MessageProducer producer = session.createProducer(queue);
        for (String text : texts.toList()) {
            Message message = session.createTextMessage(text);
            message.setStringProperty("JMSXGroupID", groupOf(text));
            message.setIntProperty("JMSXGroupSeq", text.endsWith("/last") ? -1 : 0);
            producer.send(message);
        }
        session.commit();
    }

    private void sendGrouped(String... texts) throws JMSException {
        sendGrouped(Stream.of(texts));
    }

    private static String groupOf(String text) {
        return text.split("/")[0];
    }

    private static Stream<String> series(String group, int count) {
        return IntStream.range(0, count).mapToObj(n -> group + "/" + n);
    }

    private static boolean isFirstForItsConsumer(Message message) throws JMSException {
        return message.getBooleanProperty("JMSXGroupFirstForConsumer");
    }

    private void assertEachGroupKeepsToOneConsumer(int groups, int rounds) throws Exception {
        Map<String, List<String>> received = new ConcurrentHashMap<>();
        for (String id : List.of("a", "b", "c")) {
            consumer(queue).setMessageListener(message -> received
                    .computeIfAbsent(groupOf(text(message)), group -> new CopyOnWriteArrayList<>())
                    .add(id + text(message).split("/")[1]));
        }
        sendGrouped(IntStream.range(0, groups * rounds).mapToObj(n -> n % groups + "/" + n / groups));
        awaitCounters(queue, enqueued(groups * rounds).dequeued(groups * rounds).consumers(3));

        Stream<List<String>> wholeGroups = Stream.of("a", "b", "c")
                .map(id -> IntStream.range(0, rounds).mapToObj(round -> id + round).toList());
        assertThat(received).hasSize(groups);
        assertThat(new HashSet<>(received.values())).isEqualTo(wholeGroups.collect(Collectors.toSet()));
    }

    @Test
    void groupsAreSharedOutWholeAndInOrder() throws Exception {
        assertEachGroupKeepsToOneConsumer(10, 20);
    }

    @Test
    @DiffersFromActiveMq("remembers the owners of 1024 groups")
    void thereMayBeAnyNumberOfGroups() throws Exception {
        assertEachGroupKeepsToOneConsumer(2500, 2);
    }

    @Test
    @OpenWireOnly("JMSXGroupFirstForConsumer, and a close that does not wait for acknowledgements")
    void aGroupMovesWithItsUnacknowledgedMessagesWhenItsOwnerCloses() throws Exception {
        MessageConsumer owner = session(connect(), CLIENT_ACKNOWLEDGE).createConsumer(queue);
        sendGrouped("a/0", "a/1", "a/2");
        List<Message> owned = expect(owner, "a/0", "a/1");
        assertThat(owned).extracting(MessageGroupTest::isFirstForItsConsumer).containsExactly(true, false);
        MessageConsumer heir = consumer(queue);
        sendGrouped("a/3");

        owner.close();
        assertThat(expect(heir, "a/0", "a/1", "a/2", "a/3"))
                .extracting(MessageGroupTest::isFirstForItsConsumer)
                .containsExactly(true, false, false, false);
    }

    @Test
    void aNegativeSequenceFreesTheGroup() throws Exception {
        MessageConsumer owner = consumer(queue);
        sendGrouped("a/0");
        expect(owner, "a/0");
        MessageConsumer preferred = consumer(queue("?consumer.priority=5"));
        sendGrouped("a/last");
        expect(owner, "a/last");
        awaitCounters(queue, enqueued(2).dequeued(2).consumers(2));

        sendGrouped("a/again");
        // Only OpenWire has that flag.
        assertThat(isFirstForItsConsumer(expect(preferred, "a/again").get(0))).isEqualTo(!IS_QPID);
    }

    @Test
    @DiffersFromActiveMq("frees a group as soon as its last message is dispatched")
    void aGroupDoesNotMoveWhileOneOfItsMessagesIsInFlight() throws Exception {
        MessageConsumer owner = session(connect(), CLIENT_ACKNOWLEDGE).createConsumer(queue);
        sendGrouped("a/0", "a/last");
        expect(owner, "a/0", "a/last");
        MessageConsumer preferred = consumer(queue("?consumer.priority=5"));
        sendGrouped("a/again", "b/0");
        expect(preferred, "b/0");
    }

    @Test
    @DiffersFromActiveMq("looks at only the first 200 messages of a queue")
    void aStalledGroupBlocksNoOther() throws Exception {
        MessageConsumer stalled = consumer(queue, prefetch(1));
        sendGrouped(series("slow", 3000));
        eventually(() -> assertThat(counters(queue).inFlight()).isOne());
        MessageConsumer other = consumer(queue);
        sendGrouped(series("quick", 10));

        expect(other, series("quick", 10).toArray(String[]::new));
        expect(stalled, series("slow", 3000).toArray(String[]::new));
    }
}
