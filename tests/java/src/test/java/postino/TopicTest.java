package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static postino.support.Client.prefetch;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.JmsTest;

class TopicTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void everySubscriberGetsEveryMessageInOrder(int mode) throws Exception {
        List<MessageConsumer> subscribers =
                List.of(consumer(topic), consumer(topic, prefetch(1)), consumer(topic, prefetch(10)));
        Session session = session(connect());
        MessageProducer producer = session.createProducer(topic);
        for (String number : numbers(0, 100)) {
            producer.send(session.createTextMessage(number), mode, 4, 0);
        }
        for (MessageConsumer subscriber : subscribers) {
            expect(subscriber, numbers(0, 100));
        }
    }

    @Test
    void aSubscriberGetsOnlyWhatIsPublishedWhileItExists() throws Exception {
        send(topic, "too early");
        Session session = session(connect());
        MessageConsumer first = session.createConsumer(topic);
        send(topic, "heard", "unread");
        expect(first, "heard");
        first.close();

        MessageConsumer second = session.createConsumer(topic);
        send(topic, "new");
        expect(second, "new");
    }

    @Test
    void noLocalHidesOnlyTheSubscribersOwnConnection() throws Exception {
        Connection connection = connect();
        MessageConsumer deaf = session(connection).createConsumer(topic, null, true);
        MessageConsumer hearing = session(connection).createConsumer(topic, null, false);
        produce(session(connection), topic, "own");
        send(topic, "foreign");

        expect(deaf, "foreign");
        expect(hearing, "own", "foreign");
    }

    @Test
    void eachSubscriberHasItsOwnSelector() throws Exception {
        Session session = session(connect());
        MessageConsumer low = session.createConsumer(topic, "n < 2 OR n = 9");
        MessageConsumer high = session.createConsumer(topic, "n > 6");
        send(topic, numbers(0, 10));

        expect(low, "0", "1", "9");
        expect(high, "7", "8", "9");
    }

    @Test
    void aSlowSubscriberMissesNothingAndDelaysNobody() throws Exception {
        MessageConsumer slow = consumer(topic, prefetch(10));
        MessageConsumer quick = consumer(topic);
        send(topic, numbers(0, 5000));

        expect(quick, numbers(0, 5000));
        expect(slow, numbers(0, 5000));
    }
}
