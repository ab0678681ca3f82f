package postino;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.event;
import static postino.support.Await.eventually;
import static postino.support.Messages.next;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Predicate;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.advisory.ConsumerEvent;
import org.apache.activemq.advisory.ConsumerEventSource;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.RemoveInfo;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Await;
import postino.support.Client;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OpenWireOnly;

@OpenWireOnly("advisories as OpenWire objects")
class AdvisoryTest extends JmsTest {
    /** The next thing of this type that an advisory carries and that passes the test. */
    private static <T> T await(MessageConsumer advisories, Class<T> type, Predicate<T> wanted) throws JMSException {
        while (true) {
            Object subject = ((ActiveMQMessage) next(advisories)).getDataStructure();
            if (type.isInstance(subject) && wanted.test(type.cast(subject))) {
                return type.cast(subject);
            }
        }
    }

    private MessageConsumer watch(String advisory) throws JMSException {
        return consumer(Client.topic("ActiveMQ.Advisory." + advisory));
    }

    @Test
    void aDestinationSourceFollowsWhatExists() throws Exception {
        send(queue(".old"), "a");
        send(topic(".old"), "a");
        ActiveMQConnection connection = (ActiveMQConnection) connect();
        DestinationSource source = connection.getDestinationSource();
        send(queue(".new"), "a");
        Queue temporary = session(connect()).createTemporaryQueue();
        eventually(() -> {
            assertThat(List.<Object>copyOf(source.getQueues())).contains(queue(".old"), queue(".new"));
            assertThat(List.<Object>copyOf(source.getTopics())).contains(topic(".old"));
            assertThat(List.<Object>copyOf(source.getTemporaryQueues())).contains(temporary);
        });

        connection.destroyDestination((ActiveMQDestination) queue(".old"));
        eventually(() -> assertThat(List.<Object>copyOf(source.getQueues())).doesNotContain(queue(".old")));
    }

    @Test
    void connectionsAreAnnouncedAsTheyComeAndGo() throws Exception {
        MessageConsumer advisories = watch("Connection");
        Link link = link();
        open(link.url()).setClientID(name);
        ConnectionInfo arrival = await(advisories, ConnectionInfo.class, info -> name.equals(info.getClientId()));

        link.cut();
        await(advisories, RemoveInfo.class, info -> info.getObjectId().equals(arrival.getConnectionId()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"Queue", "Topic"})
    void consumersAreAnnouncedWithTheirCount(String kind) throws Exception {
        Destination watched = kind.equals("Queue") ? queue : topic;
        MessageConsumer advisories = watch("Consumer." + kind + "." + name);
        MessageConsumer consumer = session(connect()).createConsumer(watched, "n = 1");
        ActiveMQMessage opened = (ActiveMQMessage) next(advisories);
        ConsumerInfo info = (ConsumerInfo) opened.getDataStructure();
        assertThat(info.getDestination()).isEqualTo(watched);
        assertThat(info.getSelector()).isEqualTo("n = 1");
        assertThat(opened.getIntProperty("consumerCount")).isOne();

        consumer.close();
        ActiveMQMessage closed = (ActiveMQMessage) next(advisories);
        assertThat(((RemoveInfo) closed.getDataStructure()).getObjectId()).isEqualTo(info.getConsumerId());
        assertThat(closed.getIntProperty("consumerCount")).isZero();
    }

    @Test
    void aConsumerEventSourceLearnsOfConsumersThatWereAlreadyThere() throws Exception {
        consumer(queue);
        BlockingQueue<ConsumerEvent> events = new LinkedBlockingQueue<>();
        ConsumerEventSource source = new ConsumerEventSource(connect(), queue);
        source.setConsumerListener(events::add);
        source.start();
        assertThat(event(events).getConsumerCount()).isOne();
        consumer(queue);
        assertThat(event(events).getConsumerCount()).isEqualTo(2);
    }

    @Test
    void aDeadLetterIsAnnounced() throws Exception {
        MessageConsumer advisories = watch("MessageDLQd.Queue." + name);
        send(queue, "poison");
        Session session = transacted(connect("jms.redeliveryPolicy.maximumRedeliveries=0"));
        String id = next(session.createConsumer(queue)).getJMSMessageID();
        session.rollback();
        await(advisories, ActiveMQMessage.class, dead -> dead.getJMSMessageID().equals(id));
    }

    @Test
    void anExpiryIsAnnouncedToAPatternToo() throws Exception {
        MessageConsumer advisories = watch("Expired.Queue.>");
        Session session = session(connect());
        Message brief = session.createTextMessage("brief");
        session.createProducer(queue).send(brief, PERSISTENT, 4, 300);
        Await.clockPast(brief.getJMSExpiration());
        assertThat(drain(queue)).isEmpty();

        String id = brief.getJMSMessageID();
        await(advisories, ActiveMQMessage.class, expired -> expired.getJMSMessageID().equals(id));
    }
}
