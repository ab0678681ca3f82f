package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.text;
import static postino.support.Messages.texts;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Await;
import postino.support.JmsTest;

class PrefetchTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(ints = {0, 1, 7})
    void anIdleConsumerHoldsExactlyItsPrefetch(int size) throws Exception {
        send(queue, numbers(0, 20));
        consumer(queue, prefetch(size));

        awaitCounters(queue, enqueued(20).inFlight(size).waiting(20 - size).consumers(1));
        assertThat(texts(drain(queue))).containsExactly(numbers(size, 20));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2, 100, 32767})
    void everythingArrivesInOrder(int size) throws Exception {
        send(queue, numbers(0, 250));
        expect(consumer(queue, prefetch(size)), numbers(0, 250));
    }

    @Test
    void aPullOnAnEmptyQueueComesBackEmpty() throws Exception {
        MessageConsumer consumer = consumer(queue, prefetch(0));
        assertThat(consumer.receiveNoWait()).isNull();

        long start = System.nanoTime();
        assertThat(consumer.receive(200)).isNull();
        assertThat(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start)).isBetween(150L, Await.PATIENCE_MS);
    }

    @Test
    void aPullThatCameBackEmptyLeavesNoCredit() throws Exception {
        MessageConsumer idle = consumer(queue, prefetch(0));
        assertThat(idle.receiveNoWait()).isNull();
        assertThat(idle.receive(20)).isNull();

        send(queue, "for another");
        assertThat(texts(drain(queue))).containsExactly("for another");
    }

    @Test
    void aPullWithoutLimitWaitsForTheNextSend() throws Exception {
        MessageConsumer consumer = consumer(queue, prefetch(0));
        Future<Message> pull = inBackground(consumer::receive);
        send(queue, "at last");
        assertThat(text(pull.get())).isEqualTo("at last");
    }

    @Test
    void theTimerOfAnAnsweredPullDoesNotEndTheNextOne() throws Exception {
        MessageConsumer consumer = consumer(queue, prefetch(0));
        Session sender = session(connect());
        Future<Message> first = inBackground(() -> consumer.receive(700));
        long firstTimer = System.currentTimeMillis() + 700;
        produce(sender, queue, "first");
        assertThat(first.get()).isNotNull();

        Future<Message> second = inBackground(() -> consumer.receive(Await.PATIENCE_MS));
        Await.clockPast(firstTimer + 200);
        produce(sender, queue, "second");
        assertThat(second.get()).isNotNull();
    }

    @Test
    void aPullSkipsWhatItsSelectorRejects() throws Exception {
        send(queue, numbers(0, 100));
        MessageConsumer consumer = session(connect(prefetch(0))).createConsumer(queue, "n = 99");
        assertThat(consumer.receiveNoWait()).isNotNull();
        assertThat(consumer.receiveNoWait()).isNull();
    }

    @Test
    void aTopicCanBePulled() throws Exception {
        MessageConsumer subscriber = consumer(topic, prefetch(0));
        send(topic, numbers(0, 5));
        expect(subscriber, numbers(0, 5));
        assertThat(subscriber.receiveNoWait()).isNull();
    }
}
