package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Client.IS_QPID;
import static postino.support.Client.prefetch;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;

/** What selectors mean for delivery. */
class SelectingConsumerTest extends JmsTest {
    @Test
    void whatIsNotSelectedStaysInOrderForOthers() throws Exception {
        send(queue, numbers(0, 6));
        expect(session(connect()).createConsumer(queue, "n % 2 = 1"), "1", "3", "5");
        assertThat(texts(drain(queue))).containsExactly("0", "2", "4");
    }

    @Test
    void consumersSplitAQueueBySelector() throws Exception {
        MessageConsumer low = session(connect()).createConsumer(queue, "n < 50");
        MessageConsumer high = session(connect()).createConsumer(queue, "n >= 50");
        send(queue, numbers(0, 100));
        expect(high, numbers(50, 100));
        expect(low, numbers(0, 50));
    }

    @Test
    @DiffersFromActiveMq("looks at only the first 200 messages of a queue")
    void aMatchIsFoundBehindALongBacklog() throws Exception {
        send(queue, numbers(0, 10_000));
        assertThat(session(connect(prefetch(0))).createConsumer(queue, "n = 9999").receiveNoWait()).isNotNull();
    }

    @Test
    @DiffersFromActiveMq("fails the send")
    void aSelectorThatCannotBeEvaluatedFailsNoPublisher() throws Exception {
        Session session = session(connect());
        MessageConsumer awkward = session.createConsumer(topic, "size * 2 = 4");
        MessageConsumer plain = session.createConsumer(topic);
        MessageProducer producer = session.createProducer(topic);
        for (Object size : List.of("large", true, 2)) {
            Message message = session.createTextMessage(size.toString());
            message.setObjectProperty("size", size);
            producer.send(message);
        }
        expect(plain, "large", "true", "2");
        expect(awkward, "2");
    }

    /** A connection consumer is the one way to send a selector that the client has not parsed first. */
    private void assertRefused(String selector, String pattern) throws JMSException {
        Connection connection = connect();
        assertThatThrownBy(() -> connection.createConnectionConsumer(queue, selector, () -> null, 1))
                // Qpid JMS has that exception only for what its own parser finds.
                .isInstanceOf(IS_QPID ? JMSException.class : InvalidSelectorException.class)
                .hasMessageFindingMatch(pattern);

        produce(session(connection), queue, "the connection goes on");
        assertThat(drain(queue)).hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"n =", "n = 'open", "(n = 1", "n = NULL", "n LIKE 5", "n IN ()", "n # 1", "1 + 1"})
    void aBadSelectorIsRefused(String selector) throws Exception {
        assertRefused(selector, ".");
    }

    @Test
    @DiffersFromActiveMq("only repeats the selector")
    void theRefusalGivesThePosition() throws Exception {
        // The second AND is at offset 14, which is column 15.
        assertRefused("shade = 1 AND AND size = 2", "\\b1[45]\\b");
    }

    @ParameterizedTest
    @ValueSource(strings = {"XPATH", "XQUERY"})
    @DiffersFromActiveMq("accepts selectors on XML bodies")
    void xmlSelectorsAreRefusedByName(String keyword) throws Exception {
        assertRefused(keyword + " '/order'", keyword);
    }
}
