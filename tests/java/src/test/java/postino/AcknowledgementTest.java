package postino;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.INDIVIDUAL_ACKNOWLEDGE;
import static postino.support.Client.IS_QPID;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.take;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.JmsTest;

class AcknowledgementTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(ints = {AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE})
    void receivingIsEnoughInTheAutomaticModes(int mode) throws Exception {
        send(queue, numbers(0, 50));
        Connection connection = connect(prefetch(10));
        expect(session(connection, mode).createConsumer(queue), numbers(0, 33));
        connection.close();
        assertThat(texts(drain(queue))).containsExactly(numbers(33, 50));
    }

    @Test
    void dupsOkBatchesKeepATopicFlowing() throws Exception {
        MessageConsumer subscriber = session(connect(prefetch(10)), DUPS_OK_ACKNOWLEDGE).createConsumer(topic);
        send(topic, numbers(0, 103));
        expect(subscriber, numbers(0, 103));
    }

    @Test
    void optimizedBatchesSettleExactlyWhatWasReceived() throws Exception {
        send(queue, numbers(0, 200));
        Connection connection = connect("jms.optimizeAcknowledge=true", prefetch(20));
        MessageConsumer consumer = session(connection).createConsumer(queue);
        expect(consumer, numbers(0, 150));
        consumer.close();
        // The client sends the last batch from another thread.
        awaitCounters(queue, enqueued(200).dequeued(150).waiting(50));
        assertThat(texts(drain(queue))).containsExactly(numbers(150, 200));
    }

    @Test
    void aClientAcknowledgementCoversAllThatTheSessionReceived() throws Exception {
        Queue other = queue(".other");
        send(queue, "a", "b", "c");
        send(other, "x", "y");
        Connection connection = connect();
        Session session = session(connection, CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        Message first = expect(consumer, "a", "b").get(0);
        expect(session.createConsumer(other), "x");
        first.acknowledge();
        expect(consumer, "c");
        connection.close();

        assertThat(texts(drain(queue))).containsExactly("c");
        assertThat(texts(drain(other))).containsExactly("y");
    }

    @ParameterizedTest
    @CsvSource({"false, 0", "false, 1", "false, 10", "true, 1", "true, 10"})
    void moreThanThePrefetchCanBeLeftUnacknowledged(boolean individual, int size) throws Exception {
        int mode = individual ? INDIVIDUAL_ACKNOWLEDGE : CLIENT_ACKNOWLEDGE;
        send(queue, numbers(0, 100));
        MessageConsumer consumer = session(connect(prefetch(size)), mode).createConsumer(queue);
        List<Message> received = expect(consumer, numbers(0, 100));
        awaitCounters(queue, enqueued(100).inFlight(100).consumers(1));

        for (Message message : received) {
            message.acknowledge();
        }
        awaitCounters(queue, enqueued(100).dequeued(100).consumers(1));
    }

    @Test
    void anIndividualAcknowledgementCoversOneMessage() throws Exception {
        send(queue, numbers(0, 5));
        Connection connection = connect();
        List<Message> received = take(session(connection, INDIVIDUAL_ACKNOWLEDGE).createConsumer(queue), 5);
        received.get(3).acknowledge();
        received.get(1).acknowledge();
        connection.close();
        // In this mode Qpid JMS does not say what it has seen, beyond its last acknowledgement.
        assertThat(deliveries(drain(queue))).containsExactly("0 x2", "2 x2", IS_QPID ? "4 x1" : "4 x2");
    }

    @Test
    void recoverRepeatsWhatIsUnacknowledgedExactlyOnce() throws Exception {
        send(queue, "a", "b", "c");
        Session session = session(connect(), CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        next(consumer).acknowledge();
        expect(consumer, "b", "c");
        session.recover();
        assertThat(deliveries(take(consumer, 2))).containsExactly("b x2", "c x2");

        send(queue, "end");
        expect(consumer, "end").get(0).acknowledge();
        awaitCounters(queue, enqueued(4).dequeued(4).consumers(1));
    }

    @Test
    void recoverOnATopicRepeatsForThatSubscriberOnly() throws Exception {
        Session session = session(connect(), CLIENT_ACKNOWLEDGE);
        MessageConsumer recovering = session.createConsumer(topic);
        MessageConsumer bystander = consumer(topic);
        send(topic, "a");
        expect(recovering, "a");
        session.recover();
        send(topic, "end");

        assertThat(deliveries(take(recovering, 2))).containsExactly("a x2", "end x1");
        assertThat(deliveries(take(bystander, 2))).containsExactly("a x1", "end x1");
    }
}
