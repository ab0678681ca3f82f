package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.expect;
import static postino.support.Messages.produceWith;
import static postino.support.Messages.texts;
import static postino.support.Messages.untilEnd;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;

class RetainedMessageTest extends JmsTest {
    private static final String RETROACTIVE = "?consumer.retroactive=true";

    private void retain(Topic destination, String text) throws JMSException {
        produceWith(session(connect()), destination, text, Map.of("ActiveMQ.Retain", true));
    }

    @Test
    void aRetroactiveConsumerStartsWithTheLastRetainedMessage() throws Exception {
        retain(topic, "replaced");
        retain(topic, "retained");
        send(topic, "not retained");
        List<MessageConsumer> retroactive = List.of(consumer(topic(RETROACTIVE)), consumer(topic(RETROACTIVE)));
        MessageConsumer plain = consumer(topic);
        send(topic, "live");

        expect(plain, "live");
        for (MessageConsumer consumer : retroactive) {
            assertThat(expect(consumer, "retained", "live"))
                    .extracting(message -> message.getBooleanProperty("ActiveMQ.Retained"))
                    .containsExactly(true, false);
        }
    }

    @Test
    void aPatternGetsTheMessageOfEachTopic() throws Exception {
        retain(topic(".a"), "a");
        retain(topic(".b"), "b");
        MessageConsumer consumer = consumer(topic(".*" + RETROACTIVE));
        send(topic(".a"), "end");
        assertThat(texts(untilEnd(consumer))).containsExactlyInAnyOrder("a", "b");
    }

    @Test
    void theSelectorApplies() throws Exception {
        retain(topic, "unselected");
        MessageConsumer consumer = session(connect()).createConsumer(topic(RETROACTIVE), "n = 1");
        send(topic, "1");
        expect(consumer, "1");
    }
}
