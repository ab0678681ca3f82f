package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.all;
import static postino.support.Messages.delivery;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OpenWireOnly;

/** OpenWire versions and the client's wire options. */
@Tag("openwire")
@OpenWireOnly("OpenWire's options")
class WireTest extends JmsTest {
    private static final String[] QUICK_KEEP_ALIVES = {
        "wireFormat.maxInactivityDuration=1000", "wireFormat.maxInactivityDurationInitalDelay=100"
    };

    @ParameterizedTest
    @ValueSource(ints = {9, 10, 11, 12})
    void theClientsVersionIsSpoken(int version) throws Exception {
        Connection connection = connectAs(name, "wireFormat.version=" + version);
        converse(connection);
        assertThat(((ActiveMQConnection) connection).getTransport().getWireFormat().getVersion()).isEqualTo(version);
    }

    @ParameterizedTest
    @CsvSource({"9, 12", "12, 9", "10, 11"})
    void messagesCrossBetweenVersions(int sender, int receiver) throws Exception {
        Session session = session(connect("wireFormat.version=" + sender));
        MessageProducer producer = session.createProducer(queue);
        Message sent = session.createTextMessage("across");
        sent.setJMSCorrelationID("thread");
        sent.setLongProperty("size", 1L << 40);
        producer.send(sent);
        producer.send(session.createTextMessage("still in step"));

        Message received = expect(consumer(queue, "wireFormat.version=" + receiver), "across", "still in step").get(0);
        assertThat(received.getJMSMessageID()).isEqualTo(sent.getJMSMessageID());
        assertThat(received.getJMSCorrelationID()).isEqualTo("thread");
        assertThat(received.getObjectProperty("size")).isEqualTo(1L << 40);
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=true",
        "wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=false",
        "wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=true",
        "wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false",
        "wireFormat.cacheSize=256",
        "wireFormat.sizePrefixDisabled=true",
        "wireFormat.stackTraceEnabled=false",
        "wireFormat.tcpNoDelayEnabled=false",
        "wireFormat.maxInactivityDuration=0",
        "wireFormat.maxFrameSize=65536",
        "jms.useCompression=true",
        "jms.useAsyncSend=true",
        "jms.alwaysSyncSend=true",
        "jms.sendTimeout=10000",
        "jms.sendAcksAsync=false",
        "jms.dispatchAsync=false",
        "jms.alwaysSessionAsync=false",
        "jms.watchTopicAdvisories=false",
        "jms.messagePrioritySupported=true",
        "jms.transactedIndividualAck=true",
        "jms.useAsyncSend=true&jms.producerWindowSize=2048",
        "jms.prefetchPolicy.all=0",
        "jms.prefetchPolicy.all=1",
        "jms.prefetchPolicy.all=3",
    })
    void aWholeConversationWorksWith(String option) throws Exception {
        converse(connectAs(name, option));
    }

    /** Uses each kind of command once, so that a field out of place in any of them shows. */
    private void converse(Connection connection) throws Exception {
        Session session = transacted(connection);
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "all", "n >= 0", false);
        produce(session, queue, numbers(0, 10));
        produce(session, topic, "1");
        produce(session, temporary, "2");
        session.commit();

        assertThat(texts(all(session(connection).createBrowser(queue)))).containsExactly(numbers(0, 10));
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, numbers(0, 10));
        session.rollback();
        expect(consumer, numbers(0, 10));
        expect(subscriber, "1");
        expect(session.createConsumer(temporary), "2");
        session.commit();

        subscriber.close();
        session.unsubscribe("all");
        assertThatThrownBy(() -> session.unsubscribe("all")).isInstanceOf(InvalidDestinationException.class);
        connection.close();
        awaitCounters(queue, enqueued(10).dequeued(10));
    }

    @Test
    void keepAlivesHoldAnIdleConnectionOpen() throws Exception {
        Connection connection = connect(QUICK_KEEP_ALIVES);
        BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
        connection.setExceptionListener(failures::add);
        MessageConsumer consumer = session(connection).createConsumer(queue);

        // Either side gives up on a silent peer within two periods.
        assertThat(failures.poll(2500, TimeUnit.MILLISECONDS)).isNull();
        send(queue, "awake");
        expect(consumer, "awake");
    }

    @Test
    void aSilentClientIsDroppedAndItsMessageReturned() throws Exception {
        send(queue, "held");
        Link link = link();
        expect(session(connect(link, QUICK_KEEP_ALIVES), CLIENT_ACKNOWLEDGE).createConsumer(queue), "held");
        link.silence();

        assertThat(delivery(next(consumer(queue)))).isEqualTo("held x2");
    }

    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void aProducerWindowNeverLeaks(int mode) throws Exception {
        Session session = session(connect("jms.useAsyncSend=true", "jms.producerWindowSize=4096"));
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(mode);
        for (String number : numbers(0, 300)) {
            Message message = session.createTextMessage(number);
            message.setStringProperty("padding", "x".repeat(500));
            producer.send(message);
        }
        expect(consumer(queue), numbers(0, 300));
    }

    @Test
    void aProducerWindowReopensInsideATransaction() throws Exception {
        Session session = transacted(connect("jms.producerWindowSize=4096"));
        produce(session, queue, numbers(0, 100));
        session.commit();
        expect(consumer(queue), numbers(0, 100));
    }

    @Test
    void aProducerWindowReopensWhenNobodySubscribes() throws Exception {
        produce(session(connect("jms.useAsyncSend=true", "jms.producerWindowSize=4096")), topic, numbers(0, 100));
        awaitCounters(topic, enqueued(100));
    }

    @Test
    void asynchronousSendsAreStoredOnceCloseReturns() throws Exception {
        Connection connection = connect("jms.useAsyncSend=true");
        produce(session(connection), queue, numbers(0, 200));
        connection.close();
        assertThat(texts(drain(queue))).containsExactly(numbers(0, 200));
    }
}
