package postino;

import static postino.support.Messages.expect;
import static postino.support.Messages.produce;

import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.concurrent.Future;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Broker;
import postino.support.JmsTest;
import postino.support.OwnBroker;

/** Two brokers on one database, so only for {@code tests/java/run --postgres}. */
@OwnBroker
class StandbyTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void failoverClientsFollowToTheStandby(boolean frozen) throws Exception {
        broker.stop();
        Broker active = closeLater(broker.partner());
        Session session = session(connectWithFailover(broker.url() + "," + active.url()));
        Future<?> tookOver = inBackground(() -> {
            broker.start();
            return null;
        });
        produce(session, queue, "before");

        if (frozen) {
            active.freeze();
        } else {
            active.kill();
        }
        produce(session, queue, "after");

        tookOver.get();
        MessageConsumer consumer = session(connect()).createConsumer(queue);
        expect(consumer, "before", "after");
    }
}
