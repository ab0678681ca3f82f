package postino;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.SYNC_SENDS;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.all;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.take;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;
import postino.support.OwnBroker;

class CountersTest extends JmsTest {
    @Test
    void aQueuesCountersFollowEachStep() throws Exception {
        send(queue, numbers(0, 10));
        awaitCounters(queue, enqueued(10).waiting(10));

        Connection connection = connect(prefetch(0));
        MessageConsumer consumer = session(connection, CLIENT_ACKNOWLEDGE).createConsumer(queue);
        Message third = take(consumer, 3).get(2);
        awaitCounters(queue, enqueued(10).waiting(7).inFlight(3).consumers(1));

        third.acknowledge();
        next(consumer);
        awaitCounters(queue, enqueued(10).dequeued(3).waiting(6).inFlight(1).consumers(1));

        connection.close();
        awaitCounters(queue, enqueued(10).dequeued(3).waiting(7));
    }

    @Test
    void aTransactionCountsOnlyOnceCommitted() throws Exception {
        send(queue, "input");
        Session session = transacted(connect(SYNC_SENDS, prefetch(0)));
        MessageConsumer consumer = session.createConsumer(queue);
        next(consumer);
        produce(session, queue, "a", "b");
        awaitCounters(queue, enqueued(1).inFlight(1).consumers(1));

        session.rollback();
        next(consumer);
        produce(session, queue, "c");
        session.commit();
        awaitCounters(queue, enqueued(2).dequeued(1).waiting(1).consumers(1));
    }

    @Test
    void browsingMovesNoCounter() throws Exception {
        send(queue, numbers(0, 5));
        assertThat(all(session(connect()).createBrowser(queue))).hasSize(5);
        awaitCounters(queue, enqueued(5).waiting(5));
    }

    @Test
    void aTopicCountsPublishesOnceAndSumsItsSubscriptions() throws Exception {
        Session away = session(connectAs(name));
        away.createDurableSubscriber(topic, "away").close();
        roundTrip(away);
        MessageConsumer reading = consumer(topic);
        consumer(topic);
        send(topic, numbers(0, 4));
        take(reading, 3);
        awaitCounters(topic, enqueued(4).dequeued(3).inFlight(1 + 4).waiting(4).consumers(2));
    }

    @Test
    void temporaryDestinationsAreCounted() throws Exception {
        Session session = session(connect());
        Queue temporaryQueue = session.createTemporaryQueue();
        Topic temporaryTopic = session.createTemporaryTopic();
        produce(session, temporaryQueue, "a", "b");
        produce(session, temporaryTopic, "c");
        awaitCounters(temporaryQueue, enqueued(2).waiting(2));
        awaitCounters(temporaryTopic, enqueued(1));
    }

    @Test
    @OwnBroker
    void aRestartStartsFromWhatWasRecovered() throws Exception {
        send(queue, numbers(0, 10));
        Connection connection = connect();
        take(session(connection).createConsumer(queue), 4);
        connection.close();
        broker.restart();
        awaitCounters(queue, enqueued(6).waiting(6));
    }
}
