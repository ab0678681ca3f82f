package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.prefetch;
import static postino.support.Messages.all;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Comparator;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

class PriorityTest extends JmsTest {
    private static final String FIFO = "ignores priority unless a policy asks for it";

    /** Sends numbered messages of random priority, and returns them in the order in which they are due. */
    private String[] sendShuffled(Destination destination, int count, int mode) throws JMSException {
        int[] priorities = new Random(count).ints(count, 0, 10).toArray();
        Session session = transacted(connect());
        MessageProducer producer = session.createProducer(destination);
        for (int n = 0; n < count; n++) {
            producer.send(session.createTextMessage(Integer.toString(n)), mode, priorities[n], 0);
        }
        session.commit();
        return IntStream.range(0, count)
                .boxed()
                .sorted(Comparator.comparing(n -> -priorities[n]))
                .map(String::valueOf)
                .toArray(String[]::new);
    }

    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    @DiffersFromActiveMq(FIFO)
    void aDeepBacklogComesHighestFirstAndInOrderWithinAPriority(int mode) throws Exception {
        String[] due = sendShuffled(queue, 10_000, mode);
        expect(consumer(queue), due);
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq(FIFO)
    void theOrderSurvivesARestart() throws Exception {
        String[] due = sendShuffled(queue, 10_000, PERSISTENT);
        broker.restart();
        expect(consumer(queue), due);
    }

    @Test
    @DiffersFromActiveMq(FIFO)
    void anUrgentMessageOvertakesABacklogThatIsBeingConsumed() throws Exception {
        send(queue, numbers(0, 3000));
        MessageConsumer consumer = consumer(queue, prefetch(0));
        expect(consumer, "0");

        Session session = session(connect());
        session.createProducer(queue).send(session.createTextMessage("urgent"), PERSISTENT, 9, 0);
        expect(consumer, "urgent", "1");
    }

    @Test
    @OpenWireOnly("acknowledging a range that it has reordered")
    @DiffersFromActiveMq("refuses an acknowledgement whose count does not fit its range")
    void aClientThatReordersAcknowledgesOnlyWhatItHasReceived() throws Exception {
        send(queue, "a", "b", "c", "d");
        Connection connection = connect("jms.messagePrioritySupported=true", "jms.alwaysSessionAsync=false");
        MessageConsumer consumer = session(connection, CLIENT_ACKNOWLEDGE).createConsumer(queue);
        expect(consumer, "a", "b");
        Session session = session(connection);
        session.createProducer(queue).send(session.createTextMessage("urgent"), PERSISTENT, 9, 0);
        while (((ActiveMQMessageConsumer) consumer).getMessageSize() < 3) {
            roundTrip(session);
        }
        expect(consumer, "urgent").get(0).acknowledge();
        connection.close();
        assertThat(texts(drain(queue))).containsExactly("c", "d");
    }

    @Test
    @DiffersFromActiveMq(FIFO)
    void aDurableSubscriptionHonoursPriority() throws Exception {
        Session session = session(connectAs(name));
        session.createDurableSubscriber(topic, "all").close();
        roundTrip(session);
        String[] due = sendShuffled(topic, 2000, PERSISTENT);
        expect(session.createDurableSubscriber(topic, "all"), due);
    }

    @Test
    @DiffersFromActiveMq(FIFO)
    void aBrowserSeesTheOrderOfDelivery() throws Exception {
        String[] due = sendShuffled(queue, 100, PERSISTENT);
        assertThat(texts(all(session(connect()).createBrowser(queue)))).containsExactly(due);
    }
}
