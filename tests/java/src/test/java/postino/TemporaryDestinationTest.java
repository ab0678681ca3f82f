package postino;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Await.eventually;
import static postino.support.Client.NO_ADVISORIES;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.expect;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.text;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Client;
import postino.support.Counters;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

class TemporaryDestinationTest extends JmsTest {
    private static Destination temporary(Session session, String kind) throws JMSException {
        return kind.equals("queue") ? session.createTemporaryQueue() : session.createTemporaryTopic();
    }

    private void startEcho() throws JMSException {
        Session session = session(connect());
        MessageProducer replies = session.createProducer(null);
        MessageConsumer requests = session.createConsumer(queue);
        inBackground(() -> {
            for (Message request; (request = requests.receive()) != null; ) {
                replies.send(request.getJMSReplyTo(), session.createTextMessage("re: " + text(request)));
            }
            return null;
        });
    }

    private void ask(Session session, String question, Destination replyTo) throws JMSException {
        Message request = session.createTextMessage(question);
        request.setJMSReplyTo(replyTo);
        session.createProducer(queue).send(request, NON_PERSISTENT, 4, 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue", "topic"})
    void eachRequestMayHaveItsOwnReplyDestination(String kind) throws Exception {
        startEcho();
        Session session = session(connect());
        for (String question : numbers(0, 100)) {
            Destination replyTo = temporary(session, kind);
            MessageConsumer replies = session.createConsumer(replyTo);
            ask(session, question, replyTo);
            expect(replies, "re: " + question);
            replies.close();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue", "topic"})
    void aResponderThatConnectsLaterCanReply(String kind) throws Exception {
        Session session = session(connect());
        Destination replyTo = temporary(session, kind);
        MessageConsumer replies = session.createConsumer(replyTo);
        ask(session, "anyone?", replyTo);
        startEcho();
        expect(replies, "re: anyone?");
    }

    @Test
    void aResponderKeepsUpPastItsAdvisoryPrefetch() throws Exception {
        startEcho();
        Session session = session(connect());
        for (int count = 0; count < 600; count++) {
            session.createTemporaryQueue().delete();
        }
        Destination replyTo = session.createTemporaryQueue();
        ask(session, "still there?", replyTo);
        expect(session.createConsumer(replyTo), "re: still there?");
    }

    @Test
    void theStandardRequestorWorks() throws Exception {
        startEcho();
        Session session = session(connect());
        QueueRequestor requestor = new QueueRequestor((QueueSession) session, queue);
        assertThat(text(requestor.request(session.createTextMessage("hello")))).isEqualTo("re: hello");
        requestor.close();
    }

    @Test
    void aTemporaryQueueOutlivesItsSessionAndKeepsMessages() throws Exception {
        Connection owner = connect();
        Session first = session(owner);
        Queue temporary = first.createTemporaryQueue();
        first.close();
        produce(session(connect(NO_ADVISORIES)), temporary, "a", "b");
        expect(session(owner).createConsumer(temporary), "a", "b");
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue", "topic"})
    void onlyTheOwnerMayConsume(String kind) throws Exception {
        Destination temporary = temporary(session(connect()), kind);
        assertThatThrownBy(() -> consumer(temporary)).isInstanceOf(InvalidDestinationException.class);
    }

    @ParameterizedTest
    @ValueSource(strings = {"deleted", "closed", "lost"})
    @OpenWireOnly("its list of temporary destinations, kept by advisories")
    void othersLearnThatItIsGone(String how) throws Exception {
        Link link = link();
        Connection owner = connect(link);
        TemporaryQueue temporary = session(owner).createTemporaryQueue();
        ActiveMQConnection other = (ActiveMQConnection) connect();
        produce(session(other), temporary, "in time");
        switch (how) {
            case "deleted" -> temporary.delete();
            case "closed" -> owner.close();
            default -> link.cut();
        }

        eventually(() -> assertThat(Counters.read(broker, temporary)).isEmpty());
        eventually(() -> assertThat(other.isDeleted((ActiveMQDestination) temporary)).isTrue());
    }

    private void assertSendToDeletedFails(Class<? extends JMSException> expected) throws Exception {
        TemporaryQueue temporary = session(connect()).createTemporaryQueue();
        temporary.delete();
        Session session = session(connect(NO_ADVISORIES));
        Queue gone = Client.unaware(temporary);
        assertThatThrownBy(() -> session.createProducer(null).send(gone, session.createMessage())).isInstanceOf(expected);
        assertThat(Counters.read(broker, temporary)).isEmpty();
    }

    @Test
    void aSendDoesNotBringADeletedOneBack() throws Exception {
        assertSendToDeletedFails(JMSException.class);
    }

    @Test
    @DiffersFromActiveMq("throws its own DestinationDoesNotExistException")
    void aSendToADeletedOneIsAnInvalidDestination() throws Exception {
        assertSendToDeletedFails(InvalidDestinationException.class);
    }

    @Test
    @OwnBroker
    void noneSurvivesAKill() throws Exception {
        Session session = session(connect());
        Queue temporary = session.createTemporaryQueue();
        produce(session, temporary, "persistent");
        awaitCounters(temporary, enqueued(1).waiting(1));
        broker.killAndRestart();
        assertThat(Counters.read(broker, temporary)).isEmpty();
    }
}
