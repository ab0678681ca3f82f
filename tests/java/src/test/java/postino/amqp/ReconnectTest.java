package postino.amqp;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static postino.support.Messages.expect;
import static postino.support.Messages.produce;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;
import postino.support.OwnBroker;

@Tag("amqp")
class ReconnectTest extends JmsTest {
    @Test
    @OwnBroker
    void aFailoverConnectionGoesOnAfterAKill() throws Exception {
        Connection connection = connectWithFailover(broker.url());
        MessageConsumer consumer = session(connection, CLIENT_ACKNOWLEDGE).createConsumer(queue);
        send(queue, "unacknowledged");
        expect(consumer, "unacknowledged");
        broker.killAndRestart();
        expect(consumer, "unacknowledged");
        produce(session(connection), queue, "later");
        expect(consumer, "later");
    }
}
