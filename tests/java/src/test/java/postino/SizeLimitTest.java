package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Messages.next;
import static postino.support.Messages.produce;
import static postino.support.Messages.texts;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;

class SizeLimitTest extends JmsTest {
    private static final int MIB = 1 << 20;
    /** Under tight encoding the client checks the size itself, and the broker would not be tested. */
    private static final String LOOSE = "wireFormat.tightEncodingEnabled=false";

    private static Message bytes(Session session, byte[] body) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body);
        return message;
    }

    @Test
    void aMessageJustUnderTheLimitArrivesWhole() throws Exception {
        byte[] body = new byte[99 * MIB];
        new Random(1).nextBytes(body);
        Session session = session(connect());
        session.createProducer(queue).send(bytes(session, body));

        BytesMessage received = (BytesMessage) next(consumer(queue));
        byte[] copy = new byte[(int) received.getBodyLength()];
        received.readBytes(copy);
        assertThat(Arrays.mismatch(copy, body)).as("first difference").isEqualTo(-1);
    }

    @Test
    @DiffersFromActiveMq("closes the connection")
    void aMessagePastTheLimitIsRefusedAndTheConnectionGoesOn() throws Exception {
        Session session = session(connect(LOOSE));
        MessageProducer producer = session.createProducer(queue);
        assertThatThrownBy(() -> producer.send(bytes(session, new byte[101 * MIB])))
                .isInstanceOf(JMSException.class)
                .hasMessageContaining("limit");

        producer.send(session.createTextMessage("small"));
        assertThat(texts(drain(queue))).containsExactly("small");
    }

    @Test
    @DiffersFromActiveMq("closes the connection")
    void aMessagePastTheLimitFailsItsTransaction() throws Exception {
        Session session = transacted(connect(LOOSE));
        produce(session, queue, "lost with it");
        session.createProducer(queue).send(bytes(session, new byte[101 * MIB]));
        assertThatThrownBy(session::commit).isInstanceOf(JMSException.class);

        produce(session, queue, "next transaction");
        session.commit();
        assertThat(texts(drain(queue))).containsExactly("next transaction");
    }
}
