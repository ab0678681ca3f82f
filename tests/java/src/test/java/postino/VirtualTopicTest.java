package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.origin;
import static postino.support.Messages.produce;
import static postino.support.Messages.take;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.junit.jupiter.api.Test;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OwnBroker;

class VirtualTopicTest extends JmsTest {
    private Topic orders() {
        return Client.topic("VirtualTopic." + name);
    }

    private Queue queueOf(String team) {
        return Client.queue("Consumer." + team + ".VirtualTopic." + name);
    }

    @Test
    void eachQueueAndEachPlainSubscriberGetsACopy() throws Exception {
        MessageConsumer billing = consumer(queueOf("billing"));
        MessageConsumer shipping = consumer(queueOf("shipping"));
        MessageConsumer plain = consumer(orders());
        send(orders(), numbers(0, 10));

        expect(plain, numbers(0, 10));
        expect(shipping, numbers(0, 10));
        Message copy = expect(billing, numbers(0, 10)).get(0);
        assertThat(copy.getJMSDestination()).isEqualTo(queueOf("billing"));
        assertThat(origin(copy)).isEqualTo(orders());
    }

    @Test
    void consumersOfOneQueueShareItsCopies() throws Exception {
        MessageConsumer first = consumer(queueOf("billing"));
        MessageConsumer second = consumer(queueOf("billing"));
        send(orders(), numbers(0, 10));

        List<Message> received = take(first, 5);
        received.addAll(take(second, 5));
        assertThat(texts(received)).containsExactlyInAnyOrder(numbers(0, 10));
    }

    @Test
    void aQueueCollectsAllThatIsCommittedFromItsFirstConsumerOn() throws Exception {
        send(orders(), "too early");
        Connection connection = connect();
        session(connection).createConsumer(queueOf("billing"), "n = 99");
        connection.close();
        Session session = transacted(connect());
        produce(session, orders(), "discarded");
        session.rollback();
        send(orders(), "unselected");
        send(Client.topic("VirtualTopic." + name + ".deeper"), "another topic");

        assertThat(texts(drain(queueOf("billing")))).containsExactly("unselected");
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq("forgets a new and empty queue in a crash")
    void aQueueThatNeverHeldAMessageSurvivesAKill() throws Exception {
        consumer(queueOf("billing"));
        broker.killAndRestart();
        send(orders(), "kept");
        assertThat(texts(drain(queueOf("billing")))).containsExactly("kept");
    }

    @Test
    @OwnBroker
    void noNameOnceAcceptedKeepsTheBrokerFromStarting() throws Exception {
        for (String odd : List.of("Consumer.*.VirtualTopic.>", "Consumer..VirtualTopic.", "Consumer.a.VirtualTopic.*",
                "VirtualTopic.>", "a.>.b", "a..b", ".", "a.*b", "a,", "ActiveMQ.Advisory.Queue.>")) {
            for (Destination destination : List.of(Client.queue(odd), Client.topic(odd))) {
                // Accepting the name and refusing it are both fine.
                catchThrowable(() -> consumer(destination));
                catchThrowable(() -> send(destination, "odd"));
            }
        }
        broker.restart();
        send(queue, "up again");
        assertThat(texts(drain(queue))).containsExactly("up again");
    }
}
