package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.expect;
import static postino.support.Messages.texts;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.junit.jupiter.api.Test;
import postino.support.Counters;
import postino.support.JmsTest;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

@OpenWireOnly("destroyDestination")
class DestroyDestinationTest extends JmsTest {
    private void destroy(Destination destination) throws JMSException {
        ((ActiveMQConnection) connect()).destroyDestination((ActiveMQDestination) destination);
    }

    @Test
    void aQueueGoesWithItsMessagesAndItsNameCanBeUsedAgain() throws Exception {
        send(queue, "old");
        destroy(queue);
        assertThat(Counters.read(broker, queue)).isEmpty();

        send(queue, "new");
        awaitCounters(queue, enqueued(1).waiting(1));
        assertThat(texts(drain(queue))).containsExactly("new");
    }

    @Test
    void aTopicGoes() throws Exception {
        send(topic, "unheard");
        destroy(topic);
        assertThat(Counters.read(broker, topic)).isEmpty();
    }

    @Test
    void aDestinationWithAConsumerStays() throws Exception {
        for (Destination destination : List.of(queue, topic)) {
            MessageConsumer consumer = consumer(destination);
            assertThatThrownBy(() -> destroy(destination)).isInstanceOf(JMSException.class).hasMessageContaining(name);
            send(destination, "undisturbed");
            expect(consumer, "undisturbed");
        }
    }

    @Test
    @OwnBroker
    void aKillDoesNotBringItBack() throws Exception {
        send(queue, "old");
        destroy(queue);
        broker.killAndRestart();
        assertThat(Counters.read(broker, queue)).isEmpty();
        assertThat(drain(queue)).isEmpty();
    }
}
