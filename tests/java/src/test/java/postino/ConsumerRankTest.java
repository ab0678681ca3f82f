package postino;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;

import jakarta.jms.MessageConsumer;
import java.util.List;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;
import postino.support.Link;

/** Exclusive consumers and consumer priority. */
class ConsumerRankTest extends JmsTest {
    private static final String EXCLUSIVE = "?consumer.exclusive=true";

    @Test
    void theFirstExclusiveConsumerGetsEverythingEvenWhenItIsFull() throws Exception {
        consumer(queue);
        MessageConsumer first = consumer(queue(EXCLUSIVE), prefetch(2));
        consumer(queue(EXCLUSIVE));
        send(queue, numbers(0, 20));

        awaitCounters(queue, enqueued(20).inFlight(2).waiting(18).consumers(3));
        expect(first, numbers(0, 20));
    }

    @Test
    void theNextExclusiveConsumerGoesOnInOrderAndThenAPlainOne() throws Exception {
        MessageConsumer plain = consumer(queue);
        Link link = link();
        MessageConsumer first = session(connect(link, prefetch(3)), CLIENT_ACKNOWLEDGE).createConsumer(queue(EXCLUSIVE));
        MessageConsumer second = consumer(queue(EXCLUSIVE));
        send(queue, numbers(0, 10));
        expect(first, "0");

        link.cut();
        expect(second, numbers(0, 5));
        second.close();
        expect(plain, numbers(5, 10));
    }

    @Test
    void anExclusiveConsumerOfHigherPriorityTakesOverUntilItCloses() throws Exception {
        MessageConsumer low = consumer(queue(EXCLUSIVE));
        MessageConsumer high = consumer(queue(EXCLUSIVE + "&consumer.priority=9"));
        MessageConsumer middle = consumer(queue(EXCLUSIVE + "&consumer.priority=5"));
        for (MessageConsumer owner : List.of(high, middle, low)) {
            send(queue, "a", "b");
            expect(owner, "a", "b");
            owner.close();
        }
    }

    @Test
    void aLowerPriorityGetsOnlyWhatTheHigherHasNoRoomFor() throws Exception {
        MessageConsumer low = consumer(queue);
        MessageConsumer high = consumer(queue("?consumer.priority=5"), prefetch(5));
        send(queue, numbers(0, 8));
        expect(low, numbers(5, 8));
        expect(high, numbers(0, 5));
    }

    @Test
    void aLowerPriorityGetsWhatTheHigherDoesNotSelect() throws Exception {
        MessageConsumer low = consumer(queue);
        MessageConsumer high = session(connect()).createConsumer(queue("?consumer.priority=5"), "n % 2 = 0");
        send(queue, numbers(0, 6));
        expect(high, "0", "2", "4");
        expect(low, "1", "3", "5");
    }
}
