package postino;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static javax.transaction.xa.XAResource.XA_OK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Await.eventually;
import static postino.support.Client.DEAD_LETTERS;
import static postino.support.Client.prefetch;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.take;
import static postino.support.Messages.text;
import static postino.support.Messages.texts;
import static postino.support.Messages.untilEnd;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.failover.FailoverTransport;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Await;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;
import postino.support.XaClient;

/** Clients with a {@code failover:} URL. Results are read without it, as it would hide duplicates. */
@OpenWireOnly("its failover transport, which replays what was not confirmed")
class FailoverTest extends JmsTest {
    private Link link;

    @BeforeEach
    void layTheLink() throws IOException {
        link = link();
    }

    /** Breaks the connection, and returns when the broker has answered on the next one. */
    private void reconnectAfter(Connection connection, Await.Check breakage) throws Exception {
        Transport transport = ((ActiveMQConnection) connection).getTransport();
        FailoverTransport failover = transport.narrow(FailoverTransport.class);
        Transport old = failover.getConnectedTransport();
        breakage.run();
        eventually(() -> assertThat(failover.getConnectedTransport()).isNotNull().isNotSameAs(old));
        roundTrip(session(connection));
    }

    private void breakBy(String breakage) throws IOException {
        switch (breakage) {
            case "cut" -> link.cut();
            case "takeover" -> link.cutBehindTheBrokersBack();
            default -> {
                broker.kill();
                link.cut();
                broker.start();
            }
        }
    }

    /** Makes the call, loses its reply once {@code done} holds, and waits for the call to return. */
    private void loseReplyTo(Await.Check call, Await.Check done, String breakage) throws Exception {
        link.loseReplies();
        Future<?> calling = inBackground(() -> {
            call.run();
            return null;
        });
        eventually(done);
        breakBy(breakage);
        assertThat(calling).succeedsWithin(Await.PATIENCE_MS, TimeUnit.MILLISECONDS);
    }

    private Await.Check queueHolds(int count) {
        return () -> assertThat(counters(queue).waiting()).isEqualTo(count);
    }

    @ParameterizedTest
    @CsvSource({"cut, 0", "cut, 1", "cut, 1000", "takeover, 1000"})
    void consumersAndProducersGoOn(String breakage, int size) throws Exception {
        Connection connection = open(Client.failover(link.url()), prefetch(size));
        connection.setClientID(name);
        connection.start();
        Session session = session(connection);
        List<MessageConsumer> consumers = List.of(session.createConsumer(queue, "n > 0"),
                session.createConsumer(topic, "n > 0"), session.createDurableSubscriber(topic, "all", "n > 0", false));
        for (String round : numbers(1, 4)) {
            reconnectAfter(connection, () -> breakBy(breakage));
            produce(session, queue, "0", round);
            produce(session, topic, "0", round);
            for (MessageConsumer consumer : consumers) {
                expect(consumer, round);
            }
            roundTrip(session);
        }
        assertThat(counters(queue).consumers()).isOne();
    }

    @ParameterizedTest
    @ValueSource(strings = {"cut", "takeover"})
    void whatWasUnacknowledgedComesAgainFlagged(String breakage) throws Exception {
        send(queue, "seen", "prefetched");
        Connection connection = connectWithFailover(link.url());
        MessageConsumer consumer = session(connection, CLIENT_ACKNOWLEDGE).createConsumer(queue);
        expect(consumer, "seen");
        awaitCounters(queue, enqueued(2).inFlight(2).consumers(1));
        reconnectAfter(connection, () -> breakBy(breakage));

        List<Message> again = take(consumer, 2);
        assertThat(deliveries(again)).containsExactly("seen x2", "prefetched x2");
        again.get(1).acknowledge();
        awaitCounters(queue, enqueued(2).dequeued(2).consumers(1));
    }

    @Test
    void aPullWhoseMessageWasLostIsRestored() throws Exception {
        MessageConsumer consumer = session(connectWithFailover(link.url(), prefetch(0))).createConsumer(queue);
        send(queue, "pulled");
        loseReplyTo(() -> expect(consumer, "pulled"), () -> assertThat(counters(queue).inFlight()).isOne(), "cut");
        awaitCounters(queue, enqueued(1).dequeued(1).consumers(1));
    }

    @ParameterizedTest
    @ValueSource(strings = {"cut", "takeover"})
    void aTemporaryQueueIsRestoredForEveryone(String breakage) throws Exception {
        Connection owner = connectWithFailover(link.url());
        Session session = session(owner);
        Queue temporary = session.createTemporaryQueue();
        MessageConsumer replies = session.createConsumer(temporary);
        Session responder = session(connect());
        reconnectAfter(owner, () -> breakBy(breakage));

        roundTrip(responder);
        produce(responder, temporary, "reply");
        expect(replies, "reply");
    }

    private void sendWithALostReceipt(String breakage) throws Exception {
        Session session = session(connectWithFailover(link.url()));
        MessageProducer producer = session.createProducer(queue);
        producer.send(session.createTextMessage("before"));
        loseReplyTo(() -> producer.send(session.createTextMessage("twice on the wire")), () -> {
            queueHolds(2).run();
            // A confirmed send means that all before it is on disk.
            send(queue(".other"), "sync");
        }, breakage);
        producer.send(session.createTextMessage("after"));
        assertThat(texts(drain(queue))).containsExactly("before", "twice on the wire", "after");
    }

    @ParameterizedTest
    @ValueSource(strings = {"cut", "takeover"})
    void aSendWhoseReceiptWasLostIsStoredOnce(String breakage) throws Exception {
        sendWithALostReceipt(breakage);
    }

    @Test
    @OwnBroker
    void aSendWhoseReceiptWasLostIsStoredOnceAcrossAKill() throws Exception {
        sendWithALostReceipt("kill");
    }

    @Test
    @OwnBroker
    void aResendIsKnownAfterAKillEvenIfTheOriginalWasConsumed() throws Exception {
        Session session = session(connectWithFailover(link.url()));
        MessageProducer producer = session.createProducer(queue);
        loseReplyTo(() -> producer.send(session.createTextMessage("once")), () -> {
            assertThat(texts(drain(queue))).containsExactly("once");
            send(queue(".other"), "sync");
        }, "kill");
        assertThat(drain(queue)).isEmpty();
    }

    private void replayOpenTransaction(String breakage) throws Exception {
        Connection connection = connectWithFailover(link.url());
        Session session = transacted(connection);
        produce(session, queue, "1", "2");
        roundTrip(session);
        reconnectAfter(connection, () -> breakBy(breakage));
        produce(session, queue, "3");
        session.commit();
        assertThat(texts(drain(queue))).containsExactly("1", "2", "3");
    }

    @ParameterizedTest
    @ValueSource(strings = {"cut", "takeover"})
    void sendsThatTheBreakRolledBackAreNotMistakenForDuplicates(String breakage) throws Exception {
        replayOpenTransaction(breakage);
    }

    @Test
    @OwnBroker
    void anOpenTransactionIsReplayedAfterAKill() throws Exception {
        replayOpenTransaction("kill");
    }

    @Test
    void aRollbackWhoseReplyWasLostStaysARollback() throws Exception {
        Session session = transacted(connectWithFailover(link.url()));
        produce(session, queue, "discarded");
        loseReplyTo(session::rollback, () -> assertThat(link.hasLostBytes()).isTrue(), "cut");
        produce(session, queue, "kept");
        session.commit();
        assertThat(texts(drain(queue))).containsExactly("kept");
    }

    @Test
    void aCommitWhoseReplyWasLostIsReportedAsFailedAndStoredOnce() throws Exception {
        Session session = transacted(connectWithFailover(link.url()));
        produce(session, queue, "in doubt");
        loseReplyTo(() -> assertThatThrownBy(session::commit).isInstanceOf(TransactionRolledBackException.class),
                queueHolds(1), "cut");
        roundTrip(session);
        assertThat(texts(drain(queue))).containsExactly("in doubt");
    }

    @Test
    void aTransactionThatHadReceivedIsRolledBackAndCanBeRepeated() throws Exception {
        send(queue, "order");
        Connection connection = connectWithFailover(link.url());
        Session session = transacted(connection);
        MessageConsumer orders = session.createConsumer(queue);
        expect(orders, "order");
        produce(session, queue(".output"), "first try");
        reconnectAfter(connection, link::cut);
        assertThatThrownBy(session::commit).isInstanceOf(TransactionRolledBackException.class);

        expect(orders, "order");
        produce(session, queue(".output"), "second try");
        session.commit();
        awaitCounters(queue, enqueued(1).dequeued(1).consumers(1));
        assertThat(texts(drain(queue(".output")))).containsExactly("second try");
    }

    @Test
    @DiffersFromActiveMq("fails the repeated prepare with XAER_PROTO")
    void aPreparedBranchThatIsReplayedAddsNothingTwice() throws Exception {
        XaClient xa = xa(Client.failover(link.url()));
        Xid xid = xa.branch(() -> produce(xa.session(), queue, "once"));
        XaClient observer = xa(broker.url());
        loseReplyTo(() -> assertThat(xa.resource().prepare(xid)).isEqualTo(XA_OK),
                () -> assertThat(observer.inDoubt()).contains(xid), "cut");
        xa.finish(xid, true);
        assertThat(texts(drain(queue))).containsExactly("once");
    }

    @Test
    @DiffersFromActiveMq("fails the repeated commit with XAER_NOTA")
    void aCommittedBranchThatIsReplayedAddsNothingTwice() throws Exception {
        XaClient xa = xa(Client.failover(link.url()));
        Xid xid = xa.prepared(() -> produce(xa.session(), queue, "once"));
        loseReplyTo(() -> xa.finish(xid, true), queueHolds(1), "cut");
        assertThat(texts(drain(queue))).containsExactly("once");
        assertThat(xa.inDoubt()).doesNotContain(xid);
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq("commits the replayed send without the ack")
    void aBranchThatLostItsAckInAKillDoesNotCommitItsSend() throws Exception {
        send(queue, "order");
        XaClient xa = xa(Client.failover(link.url()));
        MessageConsumer orders = xa.session().createConsumer(queue);
        Xid xid = xa.branch(() -> {
            next(orders);
            produce(xa.session(), queue(".output"), "invoice");
        });
        reconnectAfter(xa.connection(), () -> breakBy("kill"));
        assertThatThrownBy(() -> xa.resource().prepare(xid)).hasFieldOrPropertyWithValue("errorCode", 100);
        xa.connection().close();
        assertThat(texts(drain(queue))).containsExactly("order");
        assertThat(drain(queue(".output"))).isEmpty();
    }

    @Test
    @OwnBroker
    @DiffersFromActiveMq("dead-letters a message once, however many queues reject it")
    void twoDeadLettersOfOneMessageAreNotTakenForDuplicates() throws Exception {
        Session session = session(connect());
        session.createProducer(session.createQueue(name + ".a," + name + ".b")).send(session.createTextMessage("bad"));
        Session picky = connect("jms.redeliveryPolicy.maximumRedeliveries=0").createSession(true, Session.SESSION_TRANSACTED);
        String id = null;
        for (String member : List.of(".a", ".b")) {
            id = next(picky.createConsumer(picky.createQueue(name + member))).getJMSMessageID();
            picky.rollback();
        }
        Connection reader = open(Client.failover(link.url()));
        reader.start();
        MessageConsumer letters = session(reader).createConsumer(session.createQueue("ActiveMQ.DLQ"));
        assertThat(List.of(next(letters).getJMSMessageID(), next(letters).getJMSMessageID())).containsOnly(id);
    }

    @Test
    @OwnBroker
    @Timeout(180)
    void aProducerAndATransactedWorkerRideThroughTenKills() throws Exception {
        Queue done = queue(".done");
        AtomicBoolean producing = new AtomicBoolean(true);
        Session sender = session(connectWithFailover(broker.url()));
        MessageProducer producer = sender.createProducer(queue);
        Future<Integer> sent = inBackground(() -> {
            int count = 0;
            while (producing.get()) {
                producer.send(sender.createTextMessage(Integer.toString(count++)));
            }
            return count;
        });
        AtomicInteger commits = new AtomicInteger();
        Connection worker = connectWithFailover(broker.url(), prefetch(20));
        startWorker(transacted(worker), done, commits);

        for (int kill = 0; kill < 10; kill++) {
            int before = commits.get();
            eventually(() -> assertThat(commits).hasValueGreaterThan(before + 30));
            broker.killAndRestart();
        }
        producing.set(false);
        int count = sent.get();
        eventually(() -> assertThat(counters(queue).waiting() + counters(queue).inFlight()).as("left to do").isZero());
        worker.close();

        send(done, "end");
        assertThat(texts(untilEnd(consumer(done))).stream().sorted(Comparator.comparing(Integer::valueOf)))
                .containsExactly(numbers(0, count));
        assertThat(drain(DEAD_LETTERS)).isEmpty();
    }

    /** Moves messages one to a transaction, until its connection is closed. */
    private void startWorker(Session session, Queue done, AtomicInteger commits) throws JMSException {
        MessageConsumer consumer = session.createConsumer(queue);
        MessageProducer producer = session.createProducer(done);
        inBackground(() -> {
            for (Message message; (message = consumer.receive()) != null; ) {
                try {
                    producer.send(session.createTextMessage(text(message)));
                    session.commit();
                    commits.incrementAndGet();
                } catch (JMSException interrupted) {
                    session.rollback();
                }
            }
            return null;
        });
    }
}
