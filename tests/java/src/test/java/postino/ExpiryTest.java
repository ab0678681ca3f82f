package postino;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.DEAD_LETTERS;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.all;
import static postino.support.Messages.expect;
import static postino.support.Messages.texts;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;
import postino.support.Await;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OwnBroker;

class ExpiryTest extends JmsTest {
    /** Keeps the client from hiding an expired message that the broker should not have sent. */
    private static final String NO_CLIENT_CHECK = "jms.consumerExpiryCheckEnabled=false";

    private Message sendLiving(Destination destination, String text, long millis) throws JMSException {
        Session session = session(connect());
        Message message = session.createTextMessage(text);
        session.createProducer(destination).send(message, PERSISTENT, 4, millis);
        return message;
    }

    private void sendAndLetExpire(Destination destination) throws Exception {
        Message brief = sendLiving(destination, "brief", 200);
        sendLiving(destination, "lasting", 600_000);
        Await.clockPast(brief.getJMSExpiration());
    }

    @Test
    void anExpiredMessageIsCountedAndNotDelivered() throws Exception {
        sendAndLetExpire(queue);
        expect(consumer(queue, NO_CLIENT_CHECK), "lasting");
        awaitCounters(queue, enqueued(2).dequeued(1).expired(1).consumers(1));
    }

    @Test
    void anExpiredMessageIsNotBrowsed() throws Exception {
        sendAndLetExpire(queue);
        assertThat(texts(all(session(connect(NO_CLIENT_CHECK)).createBrowser(queue)))).containsExactly("lasting");
    }

    @Test
    void aMessageExpiresWhileItsDurableSubscriberIsAway() throws Exception {
        Session session = session(connectAs(name, NO_CLIENT_CHECK));
        session.createDurableSubscriber(topic, "all").close();
        roundTrip(session);
        sendAndLetExpire(topic);
        expect(session.createDurableSubscriber(topic, "all"), "lasting");
    }

    @Test
    void aMessageThatExpiresInTheClientsBufferIsCounted() throws Exception {
        MessageConsumer consumer = consumer(queue);
        sendAndLetExpire(queue);
        expect(consumer, "lasting");
        awaitCounters(queue, enqueued(2).dequeued(1).expired(1).consumers(1));
    }

    @Test
    @OwnBroker
    void aMessageExpiresWhileTheBrokerIsDown() throws Exception {
        Message brief = sendLiving(queue, "brief", 400);
        sendLiving(queue, "lasting", 600_000);
        broker.stop();
        Await.clockPast(brief.getJMSExpiration());
        broker.start();
        expect(consumer(queue, NO_CLIENT_CHECK), "lasting");
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq("looks for expired messages only every 30 seconds")
    void aMessageExpiresWithNobodyListening() throws Exception {
        sendAndLetExpire(queue);
        awaitCounters(queue, enqueued(2).waiting(1).expired(1));
    }

    @Test
    @DiffersFromActiveMq("moves expired persistent messages to the dead-letter queue")
    void anExpiredMessageIsNotDeadLettered() throws Exception {
        Message brief = sendLiving(queue, "brief", 200);
        Await.clockPast(brief.getJMSExpiration());
        assertThat(drain(queue)).isEmpty();
        awaitCounters(queue, enqueued(1).expired(1));

        String selector = "JMSMessageID = '" + brief.getJMSMessageID() + "'";
        assertThat(all(session(connect()).createBrowser(DEAD_LETTERS, selector))).isEmpty();
    }
}
