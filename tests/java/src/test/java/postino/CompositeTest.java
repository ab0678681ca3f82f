package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Client.NO_ADVISORIES;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.origin;
import static postino.support.Messages.produce;
import static postino.support.Messages.produceWith;
import static postino.support.Messages.take;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OwnBroker;

class CompositeTest extends JmsTest {
    private Queue both() {
        return queue(".a," + name + ".b");
    }

    @Test
    void eachMemberGetsACopyWithTheSameId() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        Queue composite = queue(",topic://" + name);
        Message sent = produceWith(session(connect()), composite, "copy", Map.of());

        for (var member : Map.of(queue, consumer(queue), topic, subscriber).entrySet()) {
            Message copy = next(member.getValue());
            assertThat(copy.getJMSMessageID()).isEqualTo(sent.getJMSMessageID());
            assertThat(copy.getJMSDestination()).isEqualTo(member.getKey());
            assertThat(origin(copy)).isEqualTo(composite);
        }
    }

    @Test
    void aConsumerReadsFromAllMembers() throws Exception {
        MessageConsumer subscriber = consumer(topic(".a," + name + ".b"));
        for (String member : List.of(".a", ".other", ".b")) {
            send(queue(member), member);
            send(topic(member), member);
        }
        expect(subscriber, ".a", ".b");
        assertThat(texts(take(consumer(both()), 2))).containsExactlyInAnyOrder(".a", ".b");
    }

    @Test
    void twoCopiesAtOneConsumerAreBothAcknowledged() throws Exception {
        send(both(), "copy");
        Connection connection = connect();
        expect(session(connection).createConsumer(both()), "copy", "copy");
        connection.close();
        awaitCounters(queue(".a"), enqueued(1).dequeued(1));
        awaitCounters(queue(".b"), enqueued(1).dequeued(1));
    }

    @Test
    @OwnBroker
    void copiesFollowTheirTransactionAndAreStoredApart() throws Exception {
        Session session = transacted(connect());
        produce(session, both(), "discarded");
        session.rollback();
        produce(session, both(), "kept");
        session.commit();
        assertThat(texts(drain(queue(".a")))).containsExactly("kept");
        send(queue, "sync");
        broker.killAndRestart();

        assertThat(drain(queue(".a"))).isEmpty();
        assertThat(texts(drain(queue(".b")))).containsExactly("kept");
    }

    @Test
    @DiffersFromActiveMq("keeps the copies made before the failure")
    void ifOneMemberRefusesNoneGetsACopy() throws Exception {
        Session session = session(connect(NO_ADVISORIES));
        TemporaryQueue gone = session.createTemporaryQueue();
        gone.delete();
        Queue composite = Client.queue("queue://" + name + ".a," + gone + ",queue://" + name + ".b");
        assertThatThrownBy(() -> session.createProducer(null).send(composite, session.createTextMessage("all or none")))
                .isInstanceOf(JMSException.class);
        assertThat(drain(queue(".a"))).isEmpty();
        assertThat(drain(queue(".b"))).isEmpty();
    }
}
