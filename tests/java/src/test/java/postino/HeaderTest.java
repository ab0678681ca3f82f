package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.delivery;
import static postino.support.Messages.next;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.Enumeration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Client;
import postino.support.JmsTest;
import postino.support.OwnBroker;

/** Every header and type of property arrives as it was sent. */
class HeaderTest extends JmsTest {
    private static final Map<String, Object> PROPERTIES = Map.of(
            "aBoolean", true,
            "aByte", Byte.MIN_VALUE,
            "aShort", Short.MIN_VALUE,
            "anInt", Integer.MIN_VALUE,
            "aLong", Long.MAX_VALUE,
            "aFloat", 1.5f,
            "aDouble", -Double.MIN_VALUE,
            "aString", "caffè €",
            "anEmptyString", "",
            "aLongString", "x".repeat(70_000));

    private Message sendWithEverything(Destination destination, int mode) throws JMSException {
        Session session = session(connect());
        Message message = session.createTextMessage("everything");
        message.setJMSCorrelationID("thread é \0 \uD83D\uDCEE");
        message.setJMSType("invoice");
        message.setJMSReplyTo(Client.topic("replies"));
        message.setStringProperty("JMSXGroupID", "group");
        message.setIntProperty("JMSXGroupSeq", 3);
        message.setStringProperty("aNull", null);
        for (var property : PROPERTIES.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        session.createProducer(destination).send(message, mode, 7, 600_000);
        return message;
    }

    private static void assertSame(Message sent, Message received) throws JMSException {
        assertThat(received.getJMSMessageID()).startsWith("ID:").isEqualTo(sent.getJMSMessageID());
        assertThat(received.getJMSDestination()).isEqualTo(sent.getJMSDestination());
        assertThat(received.getJMSDeliveryMode()).isEqualTo(sent.getJMSDeliveryMode());
        assertThat(received.getJMSTimestamp()).isPositive().isEqualTo(sent.getJMSTimestamp());
        assertThat(received.getJMSExpiration()).isEqualTo(sent.getJMSTimestamp() + 600_000);
        assertThat(received.getJMSPriority()).isEqualTo(7);
        assertThat(received.getJMSCorrelationID()).isEqualTo(sent.getJMSCorrelationID());
        assertThat(received.getJMSType()).isEqualTo("invoice");
        assertThat(received.getJMSReplyTo()).isEqualTo(Client.topic("replies"));
        assertThat(received.getStringProperty("JMSXGroupID")).isEqualTo("group");
        assertThat(received.getIntProperty("JMSXGroupSeq")).isEqualTo(3);
        assertThat(received.propertyExists("aNull")).isTrue();
        for (var property : PROPERTIES.entrySet()) {
            assertThat(received.getObjectProperty(property.getKey())).as(property.getKey()).isEqualTo(property.getValue());
        }
        assertThat(delivery(received)).isEqualTo("everything x1");
    }

    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void aQueueKeepsThemAll(int mode) throws Exception {
        assertSame(sendWithEverything(queue, mode), next(consumer(queue)));
    }

    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void aTopicKeepsThemAll(int mode) throws Exception {
        MessageConsumer subscriber = consumer(topic);
        assertSame(sendWithEverything(topic, mode), next(subscriber));
    }

    @Test
    @OwnBroker
    void theStoreKeepsThemAll() throws Exception {
        Message sent = sendWithEverything(queue, PERSISTENT);
        broker.restart();
        assertSame(sent, next(consumer(queue)));
    }

    @Test
    void whatWasNotSetStaysUnset() throws Exception {
        Session session = session(connect());
        MessageProducer producer = session.createProducer(queue);
        producer.setDisableMessageTimestamp(true);
        producer.send(session.createMessage());

        Message received = next(consumer(queue));
        assertThat(received.getJMSTimestamp()).isZero();
        assertThat(received.getJMSExpiration()).isZero();
        assertThat(received.getJMSCorrelationID()).isNull();
        assertThat(received.getJMSType()).isNull();
        assertThat(received.getJMSReplyTo()).isNull();
        assertThat(Collections.list((Enumeration<?>) received.getPropertyNames())).allMatch("JMSXDeliveryCount"::equals);
    }

    @Test
    void aReceivedMessageCanBeForwarded() throws Exception {
        Queue onward = queue(".onward");
        send(queue, "7");
        Session session = session(connect());
        Message message = next(session.createConsumer(queue));
        String firstId = message.getJMSMessageID();
        session.createProducer(onward).send(message);

        Message forwarded = next(consumer(onward));
        assertThat(delivery(forwarded)).isEqualTo("7 x1");
        assertThat(forwarded.getIntProperty("n")).isEqualTo(7);
        assertThat(forwarded.getJMSDestination()).isEqualTo(onward);
        assertThat(forwarded.getJMSMessageID()).isNotEqualTo(firstId);
    }
}
