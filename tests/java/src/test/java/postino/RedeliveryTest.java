package postino;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.eventually;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.delivery;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.take;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

/** The redelivered flag and JMSXDeliveryCount, written "text xCOUNT". */
class RedeliveryTest extends JmsTest {
    private static final String NOT_STORED = "does not store delivery counts";

    private void rollBackAndClose(int times) throws JMSException {
        Connection connection = connect();
        Session session = transacted(connection);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int time = 0; time < times; time++) {
            next(consumer);
            session.rollback();
        }
        connection.close();
    }

    /** Receives one message, with more prefetched behind it, and vanishes. */
    private void receiveAndVanish(int inFlight) throws Exception {
        Link link = link();
        next(session(connect(link), CLIENT_ACKNOWLEDGE).createConsumer(queue));
        eventually(() -> assertThat(counters(queue).inFlight()).isEqualTo(inFlight));
        loseConsumer(link, queue);
    }

    @Test
    void eachRollbackRaisesTheCount() throws Exception {
        send(queue, "parcel");
        Session session = transacted(connect());
        MessageConsumer consumer = session.createConsumer(queue);
        for (int count = 1; count <= 4; count++) {
            assertThat(delivery(next(consumer))).isEqualTo("parcel x" + count);
            session.rollback();
        }
    }

    @Test
    @OpenWireOnly("redelivery from the client's own memory")
    void aRolledBackMessageStaysWithItsConsumer() throws Exception {
        send(queue, "parcel");
        Session session = transacted(connect());
        MessageConsumer consumer = session.createConsumer(queue);
        next(consumer);
        session.rollback();
        assertThat(drain(queue)).isEmpty();
        expect(consumer, "parcel");
    }

    @Test
    void rollbackThenCloseCountsOnce() throws Exception {
        send(queue, "parcel");
        rollBackAndClose(1);
        assertThat(deliveries(drain(queue))).containsExactly("parcel x2");
    }

    @Test
    @DiffersFromActiveMq("counts any number of rollbacks at one consumer as one")
    void everyRollbackCountsAtTheNextConsumer() throws Exception {
        send(queue, "parcel");
        rollBackAndClose(3);
        assertThat(deliveries(drain(queue))).containsExactly("parcel x4");
    }

    @Test
    void theCountAddsUpOverConsumers() throws Exception {
        send(queue, "parcel");
        for (int consumers = 0; consumers < 3; consumers++) {
            rollBackAndClose(1);
        }
        assertThat(deliveries(drain(queue))).containsExactly("parcel x4");
    }

    @Test
    @OpenWireOnly("giving back a closed consumer's unacknowledged messages while its session is open")
    void closingAConsumerFlagsOnlyWhatTheApplicationSaw() throws Exception {
        aCleanCloseFlagsOnlyWhatTheApplicationSaw("consumer");
    }

    @ParameterizedTest
    @ValueSource(strings = {"session", "connection"})
    void aCleanCloseFlagsOnlyWhatTheApplicationSaw(String closed) throws Exception {
        send(queue, "seen", "seen too", "prefetched");
        Connection connection = connect();
        Session session = session(connection, CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        take(consumer, 2);
        switch (closed) {
            case "consumer" -> consumer.close();
            case "session" -> session.close();
            default -> connection.close();
        }
        awaitCounters(queue, enqueued(3).waiting(3));
        assertThat(deliveries(drain(queue))).containsExactly("seen x2", "seen too x2", "prefetched x1");
    }

    @Test
    void consumersThatOnlyPrefetchUseUpNoAttempts() throws Exception {
        send(queue, "parcel");
        for (int consumers = 0; consumers < 8; consumers++) {
            Connection connection = connect();
            transacted(connection).createConsumer(queue);
            awaitCounters(queue, enqueued(1).inFlight(1).consumers(1));
            connection.close();
        }
        assertThat(deliveries(drain(queue))).containsExactly("parcel x1");
    }

    @Test
    void aLostSocketFlagsAllThatWasHandedOut() throws Exception {
        send(queue, "seen", "prefetched");
        receiveAndVanish(2);
        send(queue, "later");
        assertThat(deliveries(drain(queue))).containsExactly("seen x2", "prefetched x2", "later x1");
    }

    @Test
    @DiffersFromActiveMq("charges an attempt to every prefetched message of a lost consumer")
    void lostSocketsUseUpAttemptsOfTheOldestMessageOnly() throws Exception {
        send(queue, "seen", "prefetched");
        for (int losses = 0; losses < 3; losses++) {
            receiveAndVanish(2);
        }
        assertThat(deliveries(drain(queue))).containsExactly("seen x4", "prefetched x2");
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq(NOT_STORED)
    void theCountSurvivesARestart() throws Exception {
        send(queue, "seen", "prefetched");
        rollBackAndClose(1);
        rollBackAndClose(1);
        broker.restart();
        assertThat(deliveries(drain(queue))).containsExactly("seen x3", "prefetched x1");
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq(NOT_STORED)
    void theCountSurvivesAKill() throws Exception {
        send(queue, "parcel");
        rollBackAndClose(3);
        // A confirmed send means that all before it is on disk.
        send(Client.queue("other"), "sync");
        broker.killAndRestart();
        assertThat(deliveries(drain(queue))).containsExactly("parcel x4");
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq(NOT_STORED)
    void killsFlagWhatWasInFlightButUseUpNoAttemptsOfPrefetchedMessages() throws Exception {
        send(queue, "seen", "prefetched");
        for (int kills = 0; kills < 2; kills++) {
            next(session(connect(), CLIENT_ACKNOWLEDGE).createConsumer(queue));
            awaitCounters(queue, enqueued(2).inFlight(2).consumers(1));
            broker.killAndRestart();
        }
        List<String> recovered = deliveries(drain(queue));
        assertThat(recovered).hasSize(2).endsWith("prefetched x2");
        assertThat(recovered.get(0)).isIn("seen x2", "seen x3");
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq(NOT_STORED)
    void stoppingTheBrokerFlagsWhatADurableSubscriberHeld() throws Exception {
        MessageConsumer subscriber = session(connectAs(name), CLIENT_ACKNOWLEDGE).createDurableSubscriber(topic, "all");
        send(topic, "held");
        expect(subscriber, "held");
        broker.restart();
        assertThat(delivery(next(session(connectAs(name)).createDurableSubscriber(topic, "all")))).isEqualTo("held x2");
    }
}
