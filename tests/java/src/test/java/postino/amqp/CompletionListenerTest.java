package postino.amqp;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.event;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.text;

import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;
import postino.support.OwnBroker;

@Tag("amqp")
class CompletionListenerTest extends JmsTest {
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();
    private final CompletionListener listener = new CompletionListener() {
        @Override
        public void onCompletion(Message message) {
            heard.add(text(message));
        }

        @Override
        public void onException(Message message, Exception failure) {
            heard.add(text(message) + " failed: " + failure.getMessage());
        }
    };

    /** There are more of them than a link's credit. */
    @Test
    @OwnBroker
    void whatHasCompletedSurvivesAKill() throws Exception {
        String[] texts = numbers(0, 6000);
        Session session = session(connect());
        MessageProducer producer = session.createProducer(queue);
        for (String text : texts) {
            producer.send(session.createTextMessage(text), listener);
        }
        for (String text : texts) {
            assertThat(event(heard)).isEqualTo(text);
        }
        broker.killAndRestart();
        expect(consumer(queue), texts);
    }

    @Test
    void aRefusalReachesTheListenerOfThatMessageAlone() throws Exception {
        Session session = session(connect());
        MessageProducer producer = session.createProducer(null);
        producer.send(queue, session.createTextMessage("before"), listener);
        producer.send(queue(".*"), session.createTextMessage("astray"), listener);
        producer.send(queue, session.createTextMessage("after"), listener);

        assertThat(event(heard)).isEqualTo("before");
        assertThat(event(heard)).startsWith("astray failed").contains("pattern");
        assertThat(event(heard)).isEqualTo("after");
        expect(consumer(queue), "before", "after");
    }
}
