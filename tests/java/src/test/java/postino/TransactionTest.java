package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.SYNC_SENDS;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.delivery;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.Link;

class TransactionTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void sendsAppearOnlyAtCommit(int mode) throws Exception {
        MessageConsumer subscriber = consumer(topic);
        Session session = transacted(connect(SYNC_SENDS));
        session.createProducer(queue).send(session.createTextMessage("pending"), mode, 4, 0);
        session.createProducer(topic).send(session.createTextMessage("pending"), mode, 4, 0);

        assertThat(drain(queue)).isEmpty();
        send(topic, "marker");
        expect(subscriber, "marker");

        session.commit();
        assertThat(texts(drain(queue))).containsExactly("pending");
        expect(subscriber, "pending");
    }

    @Test
    void rollbackDiscardsSendsToQueuesAndTopics() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        Session session = transacted(connect());
        produce(session, queue, "discarded");
        produce(session, topic, "discarded");
        session.rollback();
        produce(session, queue, "kept");
        produce(session, topic, "kept");
        session.commit();

        assertThat(texts(drain(queue))).containsExactly("kept");
        expect(subscriber, "kept");
    }

    @Test
    void receivesAndSendsAcrossQueuesAndTopicsStandOrFallTogether() throws Exception {
        Queue output = queue(".output");
        Topic audit = topic(".audit");
        MessageConsumer auditor = consumer(audit);
        Connection connection = connectAs(name);
        Session session = transacted(connection);
        MessageConsumer orders = session.createConsumer(queue);
        MessageConsumer prices = session.createDurableSubscriber(topic, "prices");
        send(queue, "order");
        send(topic, "price");

        for (String attempt : List.of("x1", "x2")) {
            assertThat(delivery(next(orders))).isEqualTo("order " + attempt);
            assertThat(delivery(next(prices))).isEqualTo("price " + attempt);
            produce(session, output, "invoice " + attempt);
            produce(session, audit, "billed " + attempt);
            if (attempt.equals("x1")) {
                session.rollback();
            }
        }
        session.commit();
        connection.close();

        assertThat(drain(queue)).isEmpty();
        assertThat(texts(drain(output))).containsExactly("invoice x2");
        expect(auditor, "billed x2");
        MessageConsumer again = session(connectAs(name)).createDurableSubscriber(topic, "prices");
        send(topic, "end");
        expect(again, "end");
    }

    @ParameterizedTest
    @CsvSource({"0, false", "1, false", "10, false", "10, true"})
    void aTransactionMayBeLargerThanThePrefetch(int size, boolean individualAcks) throws Exception {
        send(queue, numbers(0, 100));
        Session session = transacted(connect(prefetch(size), "jms.transactedIndividualAck=" + individualAcks));
        expect(session.createConsumer(queue), numbers(0, 100));
        session.commit();
        awaitCounters(queue, enqueued(100).dequeued(100).consumers(1));
    }

    @ParameterizedTest
    @CsvSource({"0, false", "10, true"})
    void aLargeTransactionCanBeRolledBackAndRepeated(int size, boolean individualAcks) throws Exception {
        rollBackHalfAndTakeAll(size, individualAcks);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 10, 1000})
    @DiffersFromActiveMq("stops dispatching")
    void aLargeTransactionWithRangeAcksNeverStalls(int size) throws Exception {
        rollBackHalfAndTakeAll(size, false);
    }

    private void rollBackHalfAndTakeAll(int size, boolean individualAcks) throws Exception {
        int count = Math.max(100, size * 5 / 2);
        send(queue, numbers(0, count));
        Session session = transacted(connect(prefetch(size), "jms.transactedIndividualAck=" + individualAcks));
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, numbers(0, count / 2));
        session.rollback();
        expect(consumer, numbers(0, count));
        session.commit();
        awaitCounters(queue, enqueued(count).dequeued(count).consumers(1));
    }

    @Test
    void aTransactionOnATopicMayBeLargerThanThePrefetch() throws Exception {
        Session session = transacted(connectAs(name, prefetch(10)));
        MessageConsumer plain = session.createConsumer(topic);
        MessageConsumer durable = session.createDurableSubscriber(topic, "all");
        send(topic, numbers(0, 100));
        expect(plain, numbers(0, 100));
        expect(durable, numbers(0, 100));
        session.commit();
        awaitCounters(topic, enqueued(100).dequeued(200).consumers(2));
    }

    @Test
    void aCommitCoversOnlyWhatWasReceived() throws Exception {
        send(queue, numbers(0, 5));
        Connection connection = connect();
        Session session = transacted(connection);
        expect(session.createConsumer(queue), "0", "1");
        session.commit();
        connection.close();
        assertThat(deliveries(drain(queue))).containsExactly("2 x1", "3 x1", "4 x1");
    }

    @Test
    void sessionsOfOneConnectionCommitApart() throws Exception {
        Connection connection = connect();
        Session first = transacted(connection);
        Session second = transacted(connection);
        Session third = transacted(connection);
        produce(first, queue, "begun first");
        produce(second, queue, "rolled back");
        produce(third, queue, "committed first");
        third.commit();
        second.rollback();
        first.commit();
        assertThat(texts(drain(queue))).containsExactly("committed first", "begun first");
    }

    @Test
    void aConsumerClosedBeforeTheCommitStillConsumes() throws Exception {
        send(queue, "a", "b");
        Connection connection = connect();
        Session session = transacted(connection);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "a");
        consumer.close();
        session.commit();
        connection.close();
        assertThat(texts(drain(queue))).containsExactly("b");
    }

    @Test
    void closingTheSessionRollsBack() throws Exception {
        send(queue, "input");
        Connection connection = connect();
        Session session = transacted(connection);
        expect(session.createConsumer(queue), "input");
        produce(session, queue, "output");
        session.close();
        roundTrip(session(connection));
        assertThat(deliveries(drain(queue))).containsExactly("input x2");
    }

    @Test
    void losingTheConnectionRollsBack() throws Exception {
        send(queue, "input");
        Link link = link();
        Session session = transacted(connect(link, SYNC_SENDS));
        expect(session.createConsumer(queue), "input");
        produce(session, queue, "output");
        loseConsumer(link, queue);
        assertThat(deliveries(drain(queue))).containsExactly("input x2");
    }
}
