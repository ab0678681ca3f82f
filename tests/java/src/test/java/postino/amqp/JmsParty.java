package postino.amqp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Messages.next;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.apache.activemq.ActiveMQConnectionFactory;

/** ActiveMQ's client, or Qpid JMS. */
final class JmsParty implements Party {
    private static final Map<Body, Class<?>> TYPES = Map.of(
            Body.TEXT, TextMessage.class, Body.BYTES, BytesMessage.class, Body.MAP, MapMessage.class,
            Body.STREAM, StreamMessage.class, Body.OBJECT, ObjectMessage.class);

    private final Connection connection;
    private final Session session;

    JmsParty(ConnectionFactory factory) throws JMSException {
        if (factory instanceof ActiveMQConnectionFactory wary) {
            wary.setTrustedPackages(List.of("java.lang"));
        }
        connection = factory.createConnection();
        connection.start();
        session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public List<Body> bodies() {
        return List.of(Body.values());
    }

    @Override
    public Sent send(String queue, Body body) throws JMSException {
        Message message = sample(body);
        message.setJMSCorrelationID(CORRELATION_ID);
        message.setJMSType(TYPE);
        message.setJMSReplyTo(session.createTopic(REPLY_TOPIC));
        message.setStringProperty("JMSXGroupID", GROUP);
        message.setIntProperty("JMSXGroupSeq", GROUP_SEQUENCE);
        for (var property : PROPERTIES.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        session.createProducer(session.createQueue(queue)).send(message, DeliveryMode.PERSISTENT, PRIORITY, TIME_TO_LIVE);
        return new Sent(body, PROPERTIES, message.getJMSExpiration());
    }

    private Message sample(Body body) throws JMSException {
        return switch (body) {
            case EMPTY -> session.createMessage();
            case TEXT -> session.createTextMessage(TEXT);
            case OBJECT -> session.createObjectMessage(OBJECT);
            case BYTES -> {
                BytesMessage bytes = session.createBytesMessage();
                bytes.writeBytes(BYTES);
                yield bytes;
            }
            case MAP -> {
                MapMessage map = session.createMapMessage();
                for (var entry : PROPERTIES.entrySet()) {
                    map.setObject(entry.getKey(), entry.getValue());
                }
                yield map;
            }
            case STREAM -> {
                StreamMessage stream = session.createStreamMessage();
                for (Object item : ITEMS) {
                    stream.writeObject(item);
                }
                yield stream;
            }
        };
    }

    @Override
    public void expect(String queue, Sent sent) throws JMSException {
        Message message = next(session.createConsumer(session.createQueue(queue)));
        assertThat(message.getJMSDestination()).isEqualTo(session.createQueue(queue));
        assertThat(message.getJMSCorrelationID()).isEqualTo(CORRELATION_ID);
        assertThat(message.getJMSType()).isEqualTo(TYPE);
        assertThat(message.getJMSReplyTo()).isEqualTo(session.createTopic(REPLY_TOPIC));
        assertThat(message.getStringProperty("JMSXGroupID")).isEqualTo(GROUP);
        assertThat(message.getIntProperty("JMSXGroupSeq")).isEqualTo(GROUP_SEQUENCE);
        assertThat(message.getJMSPriority()).isEqualTo(PRIORITY);
        assertThat(message.getJMSDeliveryMode()).isEqualTo(DeliveryMode.PERSISTENT);
        assertThat(message.getJMSExpiration()).isEqualTo(sent.expiration());
        for (var property : sent.properties().entrySet()) {
            assertThat(message.getObjectProperty(property.getKey())).as(property.getKey()).isEqualTo(property.getValue());
        }
        TYPES.forEach((body, type) -> assertThat(type.isInstance(message)).as("%s", type).isEqualTo(body == sent.body()));
        switch (sent.body()) {
            case EMPTY -> assertThat(message.getBody(Object.class)).isNull();
            case TEXT -> assertThat(message.getBody(String.class)).isEqualTo(TEXT);
            case OBJECT -> assertThat(((ObjectMessage) message).getObject()).isEqualTo(OBJECT);
            case BYTES -> {
                // ActiveMQ's getBody does not inflate.
                byte[] bytes = new byte[(int) ((BytesMessage) message).getBodyLength()];
                ((BytesMessage) message).readBytes(bytes);
                assertThat(bytes).isEqualTo(BYTES);
            }
            case MAP -> assertThat((Object) message.getBody(Map.class)).isEqualTo(PROPERTIES);
            case STREAM -> {
                StreamMessage stream = (StreamMessage) message;
                for (Object item : ITEMS) {
                    assertThat(stream.readObject()).isEqualTo(item);
                }
                assertThatThrownBy(stream::readObject).isInstanceOf(MessageEOFException.class);
            }
        }
    }

    @Override
    public String ask(String queue, String question) throws JMSException {
        Message request = session.createTextMessage(question);
        request.setJMSReplyTo(session.createTemporaryQueue());
        session.createProducer(session.createQueue(queue)).send(request);
        Message reply = next(session.createConsumer(request.getJMSReplyTo()));
        assertThat(reply.getJMSCorrelationID()).isEqualTo(request.getJMSMessageID());
        return reply.getBody(String.class);
    }

    @Override
    public void answerInCapitals(String queue) throws JMSException {
        Message request = next(session.createConsumer(session.createQueue(queue)));
        Message reply = session.createTextMessage(request.getBody(String.class).toUpperCase(Locale.ROOT));
        reply.setJMSCorrelationID(Objects.requireNonNullElse(request.getJMSCorrelationID(), request.getJMSMessageID()));
        session.createProducer(request.getJMSReplyTo()).send(reply);
    }

    @Override
    public void close() throws JMSException {
        connection.close();
    }
}
