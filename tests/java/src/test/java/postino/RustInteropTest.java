package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Messages.next;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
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
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Future;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;

/** Java and Rust each send every type of body and property, and each checks the other's. See {@code rust/peer.rs}. */
class RustInteropTest extends JmsTest {
    private static final String AWKWARD = "caffè € \0 \uD83D\uDCEE";
    private static final long HOUR = 3_600_000;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @DiffersFromActiveMq("does not speak the Rust client's protocol")
    void everyBodyAndPropertyTravelsBothWays(boolean compressed) throws Exception {
        Session session = session(connect("jms.useCompression=" + compressed));
        MessageProducer toRust = session.createProducer(queue(".to-rust"));
        for (Message sample : samples(session)) {
            toRust.send(dressed(sample), DeliveryMode.PERSISTENT, 7, HOUR);
        }
        Future<Void> answering = inBackground(this::answerOneQuestion);
        runPeer();
        answering.get();

        MessageConsumer fromRust = consumer(queue(".to-java"));
        assertThat(checked(next(fromRust), Message.class).getClass().getSimpleName())
                .isEqualTo(Client.IS_QPID ? "JmsMessage" : "ActiveMQMessage");
        assertThat(checked(next(fromRust), TextMessage.class).getText()).isEqualTo(AWKWARD);
        assertThat(checked(next(fromRust), TextMessage.class).getText()).isEmpty();
        byte[] bytes = new byte[bytes().length];
        BytesMessage full = checked(next(fromRust), BytesMessage.class);
        assertThat(full.getBodyLength()).isEqualTo(full.readBytes(bytes));
        assertThat(bytes).isEqualTo(bytes());
        assertThat(checked(next(fromRust), BytesMessage.class).getBodyLength()).isZero();
        MapMessage map = checked(next(fromRust), MapMessage.class);
        for (var entry : entries().entrySet()) {
            assertThat(map.itemExists(entry.getKey())).as(entry.getKey()).isTrue();
            assertThat(map.getObject(entry.getKey())).as(entry.getKey()).isEqualTo(entry.getValue());
        }
        assertThat(checked(next(fromRust), MapMessage.class).getMapNames().hasMoreElements()).isFalse();
        StreamMessage stream = checked(next(fromRust), StreamMessage.class);
        for (var entry : entries().entrySet()) {
            assertThat(stream.readObject()).as(entry.getKey()).isEqualTo(entry.getValue());
        }
        assertThatThrownBy(stream::readObject).isInstanceOf(MessageEOFException.class);
        assertThat(checked(next(fromRust), ObjectMessage.class).getObject()).isEqualTo("ciao");
    }

    private void runPeer() throws Exception {
        String binary = System.getProperty("postino.bin");
        assertThat(binary).as("the postino binary").isNotNull();
        Path peer = Path.of(binary).resolveSibling("examples/interop-peer");
        assertThat(peer).as("built by `cargo test` or `cargo build --example interop-peer`").isExecutable();
        Process process = new ProcessBuilder(peer.toString(), broker.url(), name).redirectErrorStream(true).start();
        closeLater(process::destroyForcibly);
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as("the Rust side said: %s", output).isZero();
    }

    private Void answerOneQuestion() throws JMSException {
        Session session = session(connect());
        Message question = next(session.createConsumer(queue(".questions")));
        Message answer = session.createTextMessage("pong");
        answer.setJMSCorrelationID(question.getJMSMessageID());
        session.createProducer(question.getJMSReplyTo()).send(answer);
        return null;
    }

    private static Map<String, Object> properties() {
        Map<String, Object> properties = new TreeMap<>(Map.of(
                "boolean", true, "byte", Byte.MIN_VALUE, "short", Short.MIN_VALUE, "int", Integer.MIN_VALUE,
                "long", Long.MAX_VALUE, "float", 1.5f, "double", -0.25, "string", AWKWARD, "large", "è".repeat(40_000)));
        properties.put("null", null);
        return properties;
    }

    private static Map<String, Object> entries() {
        Map<String, Object> entries = properties();
        entries.put("bytes", new byte[] {0, -1, 127});
        entries.put("char", '€');
        return entries;
    }

    private static byte[] bytes() {
        byte[] bytes = new byte[5000];
        for (int n = 0; n < bytes.length; n++) {
            bytes[n] = (byte) n;
        }
        return bytes;
    }

    private static List<Message> samples(Session session) throws JMSException {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(bytes());
        MapMessage map = session.createMapMessage();
        StreamMessage stream = session.createStreamMessage();
        for (var entry : entries().entrySet()) {
            map.setObject(entry.getKey(), entry.getValue());
            stream.writeObject(entry.getValue());
        }
        return List.of(
                session.createMessage(), session.createTextMessage(AWKWARD), session.createTextMessage(""),
                bytes, session.createBytesMessage(), map, session.createMapMessage(), stream,
                session.createObjectMessage("ciao"));
    }

    private static Message dressed(Message message) throws JMSException {
        message.setJMSCorrelationID("table 4");
        message.setJMSType("order");
        message.setJMSReplyTo(Client.topic("bills"));
        message.setStringProperty("JMSXGroupID", "Rossi");
        message.setIntProperty("JMSXGroupSeq", 2);
        for (var property : properties().entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    /** Checks the headers and properties that every sample has. */
    private static <T extends Message> T checked(Message message, Class<T> type) throws JMSException {
        assertThat(message).isInstanceOf(type);
        assertThat(message.getJMSPriority()).isEqualTo(7);
        assertThat(message.getJMSDeliveryMode()).isEqualTo(DeliveryMode.PERSISTENT);
        assertThat(message.getJMSCorrelationID()).isEqualTo("table 4");
        assertThat(message.getJMSType()).isEqualTo("order");
        assertThat(message.getJMSReplyTo()).isEqualTo(Client.topic("bills"));
        assertThat(message.getJMSExpiration() - message.getJMSTimestamp()).isEqualTo(HOUR);
        assertThat(message.getStringProperty("JMSXGroupID")).isEqualTo("Rossi");
        assertThat(message.getIntProperty("JMSXGroupSeq")).isEqualTo(2);
        for (var property : properties().entrySet()) {
            assertThat(message.getObjectProperty(property.getKey())).as(property.getKey()).isEqualTo(property.getValue());
        }
        return type.cast(message);
    }
}
