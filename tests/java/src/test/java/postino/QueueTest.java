package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.SYNC_SENDS;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.take;
import static postino.support.Messages.text;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OwnBroker;

class QueueTest extends JmsTest {
    @Test
    void aMessageIsConsumedOnce() throws Exception {
        send(queue, "a", "b");
        assertThat(texts(drain(queue))).containsExactly("a", "b");
        assertThat(drain(queue)).isEmpty();
    }

    @Test
    void idleConsumersTakeTurns() throws Exception {
        List<MessageConsumer> consumers = List.of(consumer(queue), consumer(queue), consumer(queue));
        produce(session(connect()), queue, numbers(0, 30));

        List<String> received = new ArrayList<>();
        for (MessageConsumer consumer : consumers) {
            received.addAll(texts(take(consumer, 10)));
        }
        assertThat(received).containsExactlyInAnyOrder(numbers(0, 30));
    }

    @Test
    void competingListenersGetEachMessageOnce() throws Exception {
        BlockingQueue<String> received = new LinkedBlockingQueue<>();
        for (int size : new int[] {1, 5, 50, 1000}) {
            consumer(queue, prefetch(size)).setMessageListener(message -> received.add(text(message)));
        }
        send(queue, numbers(0, 2000));

        awaitCounters(queue, enqueued(2000).dequeued(2000).consumers(4));
        assertThat(received).hasSize(2000).doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void eachProducersOrderIsKept(int mode) throws Exception {
        List<String> producers = List.of("a", "b", "c", "d");
        MessageConsumer consumer = consumer(queue);
        for (String id : producers) {
            Session session = session(connect());
            inBackground(() -> {
                MessageProducer producer = session.createProducer(queue);
                for (String number : numbers(0, 200)) {
                    producer.send(session.createTextMessage(id + number), mode, 4, 0);
                }
                return null;
            });
        }

        List<String> received = texts(take(consumer, 800));
        for (String id : producers) {
            assertThat(received.stream().filter(text -> text.startsWith(id)).map(text -> text.substring(1)))
                    .containsExactly(numbers(0, 200));
        }
    }

    @Test
    @DiffersFromActiveMq("keeps the order only within a delivery mode")
    void aNonPersistentMessageDoesNotOvertakeItsProducersPersistentOnes() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Session session = session(connect("jms.useAsyncSend=true"));
        MessageProducer producer = session.createProducer(queue);
        for (int n = 0; n < 200; n++) {
            producer.send(session.createTextMessage(Integer.toString(n)), n % 2 == 0 ? PERSISTENT : NON_PERSISTENT, 4, 0);
        }
        expect(consumer, numbers(0, 200));
    }

    @Test
    void whatAClosedConsumerHeldGoesBackToTheFront() throws Exception {
        send(queue, numbers(0, 20));
        Connection first = connect(prefetch(5));
        expect(session(first).createConsumer(queue), "0", "1");
        first.close();
        assertThat(texts(drain(queue))).containsExactly(numbers(2, 20));
    }

    @Test
    void aReturnedMessageReachesAConsumerThatHadPassedIt() throws Exception {
        send(queue, "1");
        Session holder = session(connect(), CLIENT_ACKNOWLEDGE);
        expect(holder.createConsumer(queue, "n = 1"), "1");
        MessageConsumer other = session(connect()).createConsumer(queue, "n > 0");
        send(queue, "2");
        expect(other, "2");

        holder.close();
        expect(other, "1");
    }

    @Test
    void anAnonymousProducerNamesTheDestinationOnEachSend() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        Session session = session(connect());
        MessageProducer producer = session.createProducer(null);
        producer.send(queue, session.createTextMessage("for the queue"));
        producer.send(topic, session.createTextMessage("for the topic of the same name"));

        expect(subscriber, "for the topic of the same name");
        assertThat(texts(drain(queue))).containsExactly("for the queue");
    }

    @Test
    @OwnBroker
    void aRestartKeepsOnlyWhatIsPersistentAndUnconsumed() throws Exception {
        send(queue, numbers(0, 10));
        Connection connection = connect(SYNC_SENDS);
        Session session = session(connection);
        session.createProducer(queue).send(session.createTextMessage("fleeting"), NON_PERSISTENT, 4, 0);
        expect(session.createConsumer(queue, "n = 0 OR n = 5"), "0", "5");
        connection.close();
        broker.restart();

        send(queue, "new");
        assertThat(texts(drain(queue))).containsExactly("1", "2", "3", "4", "6", "7", "8", "9", "new");
    }

    @Test
    @OwnBroker
    void oddNamesAreKeptApartAcrossARestart() throws Exception {
        List<String> names = List.of("a", "A", "a.b", "a/b", "with space", "caffè €", "quote\"d", "n".repeat(200));
        for (String odd : names) {
            send(Client.queue(odd), odd);
        }
        broker.restart();

        for (String odd : names) {
            awaitCounters(Client.queue(odd), enqueued(1).waiting(1));
            assertThat(texts(drain(Client.queue(odd)))).containsExactly(odd);
        }
    }
}
