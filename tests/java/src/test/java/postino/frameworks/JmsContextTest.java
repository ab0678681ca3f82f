package postino.frameworks;

import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.delivery;
import static postino.support.Messages.text;
import static postino.support.Messages.texts;

import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.List;
import org.junit.jupiter.api.Test;
import postino.support.Await;
import postino.support.Client;
import postino.support.JmsTest;

/** The simplified API of JMS 2. */
class JmsContextTest extends JmsTest {
    private JMSContext context() {
        return closeLater(Client.factory(broker.url()).createContext());
    }

    @Test
    void aRequestIsSelectedAndAnswered() throws Exception {
        JMSContext customer = context();
        Queue replies = customer.createTemporaryQueue();
        customer.createProducer().setProperty("cups", 1).send(queue, "tea");
        customer.createProducer().setProperty("cups", 2).setJMSReplyTo(replies).setPriority(7).send(queue, "espresso");

        JMSContext bar = context();
        Message order = bar.createConsumer(queue, "cups > 1").receive(Await.PATIENCE_MS);
        assertThat(order.getJMSPriority()).isEqualTo(7);
        bar.createProducer().send(order.getJMSReplyTo(), "two " + order.getBody(String.class));

        assertThat(text(customer.createConsumer(replies).receive(Await.PATIENCE_MS))).isEqualTo("two espresso");
        assertThat(texts(drain(queue))).containsExactly("tea");
    }

    @Test
    void aTransactedContextRollsBackAndCommits() throws Exception {
        send(queue, "order");
        JMSContext worker = closeLater(context().createContext(SESSION_TRANSACTED));
        JMSConsumer orders = worker.createConsumer(queue);
        for (Runnable end : List.<Runnable>of(worker::rollback, worker::commit)) {
            worker.createProducer().send(queue(".output"), delivery(orders.receive(Await.PATIENCE_MS)));
            end.run();
        }
        assertThat(texts(drain(queue(".output")))).containsExactly("order x2");
        awaitCounters(queue, enqueued(1).dequeued(1).consumers(1));
    }

    @Test
    void aDurableConsumerGetsWhatItMissed() throws Exception {
        JMSContext reader = context();
        reader.setClientID(name);
        reader.createDurableConsumer(topic, "news").close();
        send(topic, "missed");
        try (JMSConsumer back = reader.createDurableConsumer(topic, "news")) {
            assertThat(text(back.receive(Await.PATIENCE_MS))).isEqualTo("missed");
        }
        reader.unsubscribe("news");
        assertThatThrownBy(() -> reader.unsubscribe("news")).isInstanceOf(InvalidDestinationRuntimeException.class);
    }
}
