package postino.amqp;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.expect;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;
import postino.support.OwnBroker;

@Tag("amqp")
class DeliveryDelayTest extends JmsTest {
    private static final long AN_HOUR = 3_600_000;

    private static Message delay(Session session, Destination destination, String text, long millis) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        producer.setDeliveryDelay(millis);
        Message message = session.createTextMessage(text);
        producer.send(message);
        return message;
    }

    @Test
    void aMessageComesNoSoonerThanItsDeliveryTime() throws Exception {
        for (Destination destination : new Destination[] {queue, topic}) {
            MessageConsumer consumer = consumer(destination);
            Session session = session(connect());
            delay(session, destination, "in an hour", AN_HOUR);
            Message sent = delay(session, destination, "soon", 300);

            Message received = expect(consumer, "soon").get(0);
            assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(sent.getJMSDeliveryTime());
            assertThat(received.getJMSDeliveryTime()).isEqualTo(sent.getJMSTimestamp() + 300);
            assertThat(consumer.receiveNoWait()).isNull();
        }
    }

    @Test
    void aDelayObeysItsTransaction() throws Exception {
        Session session = transacted(connect());
        delay(session, queue, "discarded", 1);
        session.rollback();
        delay(session, queue, "kept", 100);
        session.commit();
        expect(consumer(queue), "kept");
    }

    @Test
    @OwnBroker
    void aDelaySurvivesAKill() throws Exception {
        Session session = session(connect());
        delay(session, queue, "in an hour", AN_HOUR);
        delay(session, queue, "soon", 500);
        broker.killAndRestart();
        MessageConsumer consumer = consumer(queue);
        expect(consumer, "soon");
        assertThat(consumer.receiveNoWait()).isNull();
    }
}
