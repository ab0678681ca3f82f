package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.all;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.numbers;
import static postino.support.Messages.texts;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;

class BrowserTest extends JmsTest {
    private List<String> browse(String selector, String... options) throws JMSException {
        return texts(all(session(connect(options)).createBrowser(queue, selector)));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 500})
    void anEmptyQueueEndsAtOnce(int size) throws Exception {
        assertThat(browse(null, prefetch(size))).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 7, 500})
    void browsingShowsAllAndConsumesNothing(int size) throws Exception {
        send(queue, numbers(0, 30));
        assertThat(browse(null, prefetch(size))).containsExactly(numbers(0, 30));

        List<Message> left = drain(queue);
        assertThat(texts(left)).containsExactly(numbers(0, 30));
        assertThat(deliveries(left)).allMatch(delivery -> delivery.endsWith("x1"));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 2, 500})
    void aSelectorNarrowsTheView(int size) throws Exception {
        send(queue, numbers(0, 100));
        assertThat(browse("n < 3 OR n = 99", prefetch(size))).containsExactly("0", "1", "2", "99");
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 500})
    void aLongQueueIsShownToItsEnd(int size) throws Exception {
        send(queue, numbers(0, 5000));
        assertThat(browse(null, prefetch(size))).hasSize(5000).containsExactly(numbers(0, 5000));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 500})
    @DiffersFromActiveMq("ends the browse at a page without a match")
    void aSelectorFindsTheLastOfALongQueue(int size) throws Exception {
        send(queue, numbers(0, 5000));
        assertThat(browse("n = 0 OR n = 4999", prefetch(size))).containsExactly("0", "4999");
    }

    @Test
    void messagesInFlightAreShown() throws Exception {
        send(queue, numbers(0, 5));
        consumer(queue, prefetch(2));
        awaitCounters(queue, enqueued(5).inFlight(2).waiting(3).consumers(1));
        assertThat(browse(null)).containsExactly(numbers(0, 5));
    }

    @Test
    void aBrowserCanBeEnumeratedAgain() throws Exception {
        send(queue, "a");
        QueueBrowser browser = session(connect()).createBrowser(queue);
        Enumeration<?> first = browser.getEnumeration();
        assertThat(Collections.list(first)).hasSize(1);

        send(queue, "b");
        assertThat(texts(all(browser))).containsExactly("a", "b");
    }

    @Test
    void aBrowserLeftHalfwayHoldsNothingBack() throws Exception {
        send(queue, numbers(0, 20));
        assertThat(session(connect(prefetch(2))).createBrowser(queue).getEnumeration().nextElement()).isNotNull();
        assertThat(texts(drain(queue))).containsExactly(numbers(0, 20));
    }

    @Test
    void committingAfterBrowsingConsumesNothing() throws Exception {
        send(queue, numbers(0, 10));
        Session session = transacted(connect());
        assertThat(all(session.createBrowser(queue))).hasSize(10);
        session.commit();
        assertThat(texts(drain(queue))).containsExactly(numbers(0, 10));
    }
}
