package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Client.IS_QPID;
import static postino.support.Messages.next;
import static postino.support.Messages.text;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.JmsTest;
import postino.support.OwnBroker;

/** Every type of body arrives as it was sent, compressed or not. */
class BodyTest extends JmsTest {
    private static final List<Object> VALUES = List.of(
            true, Byte.MIN_VALUE, Short.MIN_VALUE, '€', Integer.MIN_VALUE, Long.MAX_VALUE, 1.5f, -Double.MIN_VALUE,
            "caffè", "x".repeat(70_000), new byte[] {0, -1, 127});

    private Session sender(boolean compressed) throws JMSException {
        return session(connect("jms.useCompression=" + compressed));
    }

    private <T extends Message> T travel(Session sender, Message message, Class<T> type) throws JMSException {
        sender.createProducer(queue).send(message);
        MessageConsumer consumer = consumer(queue);
        Message received = next(consumer);
        consumer.close();
        assertThat(received).isInstanceOf(type);
        return type.cast(received);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void textKeepsEveryCharacter(boolean compressed) throws Exception {
        Session session = sender(compressed);
        // AMQP's UTF-8 has no form for it.
        String halfAPair = IS_QPID ? "" : ", half a pair \uD83D";
        for (String text : Arrays.asList(null, "", "caffè € \0 \uD83D\uDCEE" + halfAPair, "é".repeat(100_000))) {
            assertThat(travel(session, session.createTextMessage(text), TextMessage.class).getText()).isEqualTo(text);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void bytesKeepTheirLengthAndContent(boolean compressed) throws Exception {
        Session session = sender(compressed);
        for (int length : new int[] {0, 1, 65_536, 1_000_003}) {
            byte[] sent = new byte[length];
            new Random(length).nextBytes(sent);
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(sent);

            BytesMessage received = travel(session, message, BytesMessage.class);
            byte[] body = new byte[(int) received.getBodyLength()];
            received.readBytes(body);
            assertThat(body).isEqualTo(sent);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMapKeepsItsValuesAndTheirTypes(boolean compressed) throws Exception {
        Session session = sender(compressed);
        MapMessage message = session.createMapMessage();
        for (Object value : VALUES) {
            message.setObject("key" + VALUES.indexOf(value), value);
        }
        message.setObject("nothing", null);

        MapMessage received = travel(session, message, MapMessage.class);
        for (Object value : VALUES) {
            assertThat(received.getObject("key" + VALUES.indexOf(value))).isEqualTo(value);
        }
        assertThat(received.itemExists("nothing")).isTrue();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStreamKeepsItsValuesInOrder(boolean compressed) throws Exception {
        Session session = sender(compressed);
        StreamMessage message = session.createStreamMessage();
        for (Object value : VALUES) {
            message.writeObject(value);
        }

        StreamMessage received = travel(session, message, StreamMessage.class);
        for (Object value : VALUES) {
            assertThat(received.readObject()).isEqualTo(value);
        }
        assertThatThrownBy(received::readObject).isInstanceOf(MessageEOFException.class);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anObjectArrivesEqual(boolean compressed) throws Exception {
        Session session = sender(compressed);
        ArrayList<Object> object = new ArrayList<>(List.of("parcel", 7, UUID.randomUUID()));
        assertThat(travel(session, session.createObjectMessage(object), ObjectMessage.class).getObject()).isEqualTo(object);
        assertThat(travel(session, session.createObjectMessage(), ObjectMessage.class).getObject()).isNull();
    }

    @Test
    void anEmptyMessageGainsNoBody() throws Exception {
        Session session = sender(false);
        assertThat(travel(session, session.createMessage(), Message.class)).isNotInstanceOfAny(
                TextMessage.class, BytesMessage.class, MapMessage.class, StreamMessage.class, ObjectMessage.class);
    }

    @Test
    @OwnBroker
    void bodiesKeepTheirTypeAndCompressionOnDisk() throws Exception {
        Session session = sender(true);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeLong(1);
        MapMessage map = session.createMapMessage();
        map.setInt("two", 2);
        StreamMessage stream = session.createStreamMessage();
        stream.writeInt(3);
        MessageProducer producer = session.createProducer(queue);
        for (Message message : List.of(
                bytes, map, stream, session.createObjectMessage(4), session.createTextMessage("5"), session.createMessage())) {
            producer.send(message);
        }
        broker.restart();

        List<Message> stored = drain(queue);
        assertThat(stored).hasSize(6);
        assertThat(((BytesMessage) stored.get(0)).readLong()).isEqualTo(1);
        assertThat(((MapMessage) stored.get(1)).getInt("two")).isEqualTo(2);
        assertThat(((StreamMessage) stored.get(2)).readInt()).isEqualTo(3);
        assertThat(((ObjectMessage) stored.get(3)).getObject()).isEqualTo(4);
        assertThat(text(stored.get(4))).isEqualTo("5");
    }
}
