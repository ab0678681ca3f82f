package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.DEAD_LETTERS;
import static postino.support.Client.IS_QPID;
import static postino.support.Client.SYNC_SENDS;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.all;
import static postino.support.Messages.delivery;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.origin;
import static postino.support.Messages.take;
import static postino.support.Messages.texts;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

class DeadLetterTest extends JmsTest {
    /** ActiveMQ's client counts the attempts itself, and Qpid JMS leaves that to the broker. */
    private static final String CAUSE = IS_QPID ? "failed 7 times" : "RedeliveryPolicy";

    private void sendPoison(Destination destination, int mode) throws JMSException {
        Session session = session(connect(SYNC_SENDS));
        Message message = session.createTextMessage("poison");
        message.setJMSCorrelationID(name);
        message.setIntProperty("dose", 3);
        session.createProducer(destination).send(message, mode, 4, 600_000);
    }

    private static void rollBackSevenTimes(Session session, MessageConsumer consumer) throws JMSException {
        for (int count = 1; count <= 7; count++) {
            assertThat(delivery(next(consumer))).isEqualTo("poison x" + count);
            session.rollback();
        }
    }

    private Message deadLetter() throws JMSException {
        return next(session(connect()).createConsumer(DEAD_LETTERS, "JMSCorrelationID = '" + name + "'"));
    }

    @Test
    void theSeventhRollbackMovesAMessageWithItsOriginAndCause() throws Exception {
        sendPoison(queue, PERSISTENT);
        send(queue, "healthy");
        Session session = transacted(connect());
        Message original = all(session(connect()).createBrowser(queue)).get(0);
        MessageConsumer consumer = session.createConsumer(queue);
        rollBackSevenTimes(session, consumer);
        expect(consumer, "healthy");
        session.commit();

        Message dead = deadLetter();
        assertThat(delivery(dead)).isEqualTo("poison x1");
        assertThat(dead.getJMSMessageID()).isEqualTo(original.getJMSMessageID());
        assertThat(dead.getIntProperty("dose")).isEqualTo(3);
        assertThat(dead.getJMSDestination()).isEqualTo(DEAD_LETTERS);
        assertThat(origin(dead)).isEqualTo(queue);
        assertThat(dead.getStringProperty("dlqDeliveryFailureCause")).contains(CAUSE);
        assertThat(dead.getJMSExpiration()).isZero();
        assertThat(dead.getLongProperty("originalExpiration")).isEqualTo(original.getJMSExpiration());
        awaitCounters(queue, enqueued(2).dequeued(2).consumers(1));
    }

    @Test
    @OpenWireOnly("counting a listener's exception as a failed attempt")
    void theCauseNamesTheListenersException() throws Exception {
        AtomicInteger attempts = new AtomicInteger();
        consumer(queue).setMessageListener(message -> {
            attempts.incrementAndGet();
            throw new IllegalStateException("out of stamps");
        });
        sendPoison(queue, PERSISTENT);

        assertThat(deadLetter().getStringProperty("dlqDeliveryFailureCause")).contains("out of stamps");
        assertThat(attempts).hasValue(7);
    }

    @Test
    void aWholeBatchIsMovedTogether() throws Exception {
        for (int count = 0; count < 3; count++) {
            sendPoison(queue, PERSISTENT);
        }
        Session session = transacted(connect("jms.redeliveryPolicy.maximumRedeliveries=0"));
        MessageConsumer consumer = session.createConsumer(queue);
        take(consumer, 3);
        session.rollback();
        assertThat(consumer.receiveNoWait()).isNull();

        MessageConsumer deadLetters = session(connect()).createConsumer(DEAD_LETTERS, "JMSCorrelationID = '" + name + "'");
        expect(deadLetters, "poison", "poison", "poison");
        awaitCounters(queue, enqueued(3).dequeued(3).consumers(1));
    }

    @Test
    @DiffersFromActiveMq("discards non-persistent poison")
    void nonPersistentPoisonIsKeptToo() throws Exception {
        sendPoison(queue, NON_PERSISTENT);
        Session session = transacted(connect());
        rollBackSevenTimes(session, session.createConsumer(queue));

        Message dead = deadLetter();
        assertThat(origin(dead)).isEqualTo(queue);
        assertThat(dead.getStringProperty("originalDeliveryMode")).isEqualTo("NON_PERSISTENT");
    }

    @Test
    void poisonFromADurableSubscriptionNamesItsTopic() throws Exception {
        Session session = transacted(connectAs(name));
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "all");
        MessageConsumer bystander = consumer(topic);
        sendPoison(topic, PERSISTENT);
        rollBackSevenTimes(session, subscriber);

        assertThat(origin(deadLetter())).isEqualTo(topic);
        assertThat(delivery(next(bystander))).isEqualTo("poison x1");
    }

    @Test
    @DiffersFromActiveMq("dead-letters the prefetched messages along with it")
    void aMessageThatKillsItsConsumersIsMovedAlone() throws Exception {
        sendPoison(queue, PERSISTENT);
        send(queue, "innocent");
        for (int count = 1; count <= 7; count++) {
            Link link = link();
            assertThat(delivery(next(transacted(connect(link)).createConsumer(queue)))).isEqualTo("poison x" + count);
            awaitCounters(queue, enqueued(2).inFlight(2).consumers(1));
            loseConsumer(link, queue);
        }
        MessageConsumer survivor = transacted(connect()).createConsumer(queue);
        assertThat(delivery(next(survivor))).isEqualTo("innocent x2");
        assertThat(origin(deadLetter())).isEqualTo(queue);
    }

    @Test
    @OwnBroker
    void aDeadLetterSurvivesAKillInOnePlace() throws Exception {
        sendPoison(queue, PERSISTENT);
        Session session = transacted(connect());
        rollBackSevenTimes(session, session.createConsumer(queue));
        awaitCounters(queue, enqueued(1).dequeued(1).consumers(1));
        send(queue, "sync");
        broker.killAndRestart();

        assertThat(texts(drain(queue))).containsExactly("sync");
        List<Message> dead = drain(DEAD_LETTERS);
        assertThat(texts(dead)).containsExactly("poison");
        assertThat(origin(dead.get(0))).isEqualTo(queue);
        assertThat(dead.get(0).getStringProperty("dlqDeliveryFailureCause")).contains(CAUSE);
    }
}
