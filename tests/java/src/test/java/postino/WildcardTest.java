package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.take;
import static postino.support.Messages.text;
import static postino.support.Messages.texts;
import static postino.support.Messages.untilEnd;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OwnBroker;

class WildcardTest extends JmsTest {
    private static final List<String> SUFFIXES = List.of("", ".it", ".fr", ".it.rome", ".fr.rome", ".it.rome.centre");

    @ParameterizedTest
    @CsvSource({
        ".*, .it .fr",
        ".*.rome, .it.rome .fr.rome",
        ".it.*, .it.rome",
        ".it.>, .it .it.rome .it.rome.centre",
        ".*.rome.>, .it.rome .fr.rome .it.rome.centre",
    })
    void aPatternMatchesWholeSegments(String pattern, String matching) throws Exception {
        List<String> expected = List.of(matching.split(" "));
        MessageConsumer subscriber = consumer(topic(pattern));
        MessageConsumer consumer = consumer(queue(pattern));
        for (String suffix : SUFFIXES) {
            send(topic(suffix), suffix);
            send(queue(suffix), suffix);
        }

        send(topic(expected.get(0)), "end");
        assertThat(texts(untilEnd(subscriber))).containsExactlyInAnyOrderElementsOf(expected);
        assertThat(texts(take(consumer, expected.size()))).containsExactlyInAnyOrderElementsOf(expected);
        for (String suffix : SUFFIXES) {
            assertThat(drain(queue(suffix))).as(suffix).hasSize(expected.contains(suffix) ? 0 : 1);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 1000})
    void queuesOldAndNewAreReadEachInItsOrder(int size) throws Exception {
        send(queue(".old"), numbers(0, 20));
        MessageConsumer consumer = consumer(queue(".*"), prefetch(size));
        send(queue(".new"), numbers(20, 40));

        Map<Destination, List<String>> received = new HashMap<>();
        for (Message message : take(consumer, 40)) {
            received.computeIfAbsent(message.getJMSDestination(), real -> new ArrayList<>()).add(text(message));
        }
        assertThat(received).isEqualTo(Map.of(queue(".old"), List.of(numbers(0, 20)), queue(".new"), List.of(numbers(20, 40))));
        awaitCounters(queue(".new"), enqueued(20).dequeued(20).consumers(1));
    }

    @Test
    void aPullIsAnsweredOnceHoweverManyQueuesMatch() throws Exception {
        send(queue(".a"), "a");
        send(queue(".b"), "b");
        MessageConsumer consumer = session(connect(prefetch(0))).createConsumer(queue(".*"));
        next(consumer);
        assertThat(drain(queue(".a")).size() + drain(queue(".b")).size()).isOne();
        assertThat(consumer.receiveNoWait()).isNull();
    }

    @Test
    @DiffersFromActiveMq("flags what was seen in only one of the queues")
    void eachMessageIsSettledInItsOwnQueue() throws Exception {
        Connection connection = connect();
        Session session = transacted(connection);
        MessageConsumer consumer = session.createConsumer(queue(".>"));
        for (String step : List.of("committed", "returned")) {
            send(queue(".a"), step);
            send(queue(".b"), step);
            expect(consumer, step, step);
            if (step.equals("committed")) {
                session.commit();
            }
        }
        connection.close();
        assertThat(deliveries(drain(queue(".a")))).containsExactly("returned x2");
        assertThat(deliveries(drain(queue(".b")))).containsExactly("returned x2");
    }

    @Test
    @OwnBroker
    void aDurableSubscriptionCoversTopicsMadeWhileItIsAwayAndAfterAKill() throws Exception {
        Connection connection = connectAs(name);
        session(connection).createDurableSubscriber(topic(".>"), "all", "n > 0", false);
        connection.close();
        send(topic(".before"), "0", "1");
        broker.killAndRestart();
        send(topic(".after"), "0", "2");

        MessageConsumer subscriber = session(connectAs(name)).createDurableSubscriber(topic(".>"), "all", "n > 0", false);
        List<Message> kept = take(subscriber, 2);
        assertThat(texts(kept)).containsExactlyInAnyOrder("1", "2");
        assertThat(kept).extracting(Message::getJMSDestination).containsExactlyInAnyOrder(topic(".before"), topic(".after"));
    }
}
