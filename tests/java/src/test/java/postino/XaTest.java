package postino;

import static javax.transaction.xa.XAException.XAER_NOTA;
import static javax.transaction.xa.XAException.XAER_PROTO;
import static javax.transaction.xa.XAException.XA_RBBASE;
import static javax.transaction.xa.XAException.XA_RBEND;
import static javax.transaction.xa.XAResource.TMFAIL;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMRESUME;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.TMSUSPEND;
import static javax.transaction.xa.XAResource.XA_OK;
import static javax.transaction.xa.XAResource.XA_RDONLY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static postino.support.Await.eventually;
import static postino.support.Client.NO_ADVISORIES;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.delivery;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.produce;
import static postino.support.Messages.take;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import javax.transaction.xa.XAException;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Await;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;
import postino.support.XaClient;

@OpenWireOnly("XA")
class XaTest extends JmsTest {
    private XaClient xa;
    private Queue output;

    @BeforeEach
    void connectTheWorker() throws JMSException {
        xa = xa(broker.url());
        output = queue(".output");
    }

    /** The work of receiving the "order" that is stored first, and sending an "invoice". */
    private Await.Check billing(MessageConsumer orders) throws JMSException {
        send(queue, "order");
        return () -> {
            expect(orders, "order");
            produce(xa.session(), output, "invoice");
        };
    }

    private Await.Check billing() throws JMSException {
        return billing(xa.session().createConsumer(queue));
    }

    private void assertBilled(boolean committed) throws JMSException {
        assertThat(texts(drain(queue))).isEqualTo(committed ? List.of() : List.of("order"));
        assertThat(texts(drain(output))).isEqualTo(committed ? List.of("invoice") : List.of());
    }

    private void assertHiddenAndLocked() throws JMSException {
        assertThat(drain(queue)).isEmpty();
        assertThat(drain(output)).isEmpty();
    }

    private static int errorOf(Await.Check call) {
        Throwable failure = catchThrowable(call::run);
        assertThat(failure).isInstanceOf(XAException.class);
        return ((XAException) failure).errorCode;
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void workTakesEffectOnlyAtCommit(boolean onePhase) throws Exception {
        Xid xid = onePhase ? xa.branch(billing()) : xa.prepared(billing());
        assertHiddenAndLocked();
        xa.resource().commit(xid, onePhase);
        awaitCounters(queue, enqueued(1).dequeued(1).consumers(1));
        xa.connection().close();
        assertBilled(true);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aRollbackLeavesTheMessageWithItsConsumer(boolean prepared) throws Exception {
        MessageConsumer orders = xa.session().createConsumer(queue);
        xa.resource().rollback(prepared ? xa.prepared(billing(orders)) : xa.branch(billing(orders)));
        assertHiddenAndLocked();

        send(queue, "next");
        xa.finish(xa.prepared(() -> assertThat(deliveries(take(orders, 2))).containsExactly("order x2", "next x1")), true);
        awaitCounters(queue, enqueued(2).dequeued(2).consumers(1));
    }

    @Test
    void aBranchThatEndedInFailureIsRolledBack() throws Exception {
        Await.Check work = billing();
        Xid xid = XaClient.xid();
        xa.resource().start(xid, TMNOFLAGS);
        work.run();
        xa.resource().end(xid, TMFAIL);
        xa.resource().rollback(xid);
        xa.connection().close();
        assertBilled(false);
    }

    @Test
    void aBranchWithoutWorkIsReadOnlyAndForgotten() throws Exception {
        Xid xid = xa.branch(() -> {});
        assertThat(xa.resource().prepare(xid)).isEqualTo(XA_RDONLY);
        assertThat(xa.inDoubt()).doesNotContain(xid);
        assertThat(errorOf(() -> xa.resource().commit(xid, false))).isEqualTo(XAER_NOTA);
    }

    @Test
    void aSuspendedBranchMakesWayForAnother() throws Exception {
        Xid outer = XaClient.xid();
        xa.resource().start(outer, TMNOFLAGS);
        produce(xa.session(), queue, "before");
        xa.resource().end(outer, TMSUSPEND);
        xa.resource().commit(xa.branch(() -> produce(xa.session(), queue, "inner")), true);
        assertThat(texts(drain(queue))).containsExactly("inner");

        xa.resource().start(outer, TMRESUME);
        produce(xa.session(), queue, "after");
        xa.resource().end(outer, TMSUCCESS);
        xa.resource().commit(outer, true);
        assertThat(texts(drain(queue))).containsExactly("before", "after");
    }

    @Test
    void aResumedBranchGoesOnReceiving() throws Exception {
        send(queue, "before");
        send(queue, "after");
        MessageConsumer consumer = xa.session().createConsumer(queue);
        Xid xid = XaClient.xid();
        xa.resource().start(xid, TMNOFLAGS);
        next(consumer);
        xa.resource().end(xid, TMSUSPEND);
        xa.resource().start(xid, TMRESUME);
        next(consumer);
        xa.resource().end(xid, TMSUCCESS);

        assertThat(xa.resource().prepare(xid)).isEqualTo(XA_OK);
        xa.finish(xid, true);
        xa.connection().close();
        assertThat(drain(queue)).isEmpty();
    }

    @Test
    void anotherConnectionCanJoin() throws Exception {
        Xid xid = xa.branch(billing());
        XaClient other = xa(broker.url());
        assertThat(other.resource().isSameRM(xa.resource())).isTrue();
        other.resource().start(xid, TMJOIN);
        produce(other.session(), output, "receipt");
        other.resource().end(xid, TMSUCCESS);

        assertThat(xa.resource().prepare(xid)).isEqualTo(XA_OK);
        xa.finish(xid, true);
        assertThat(texts(drain(output))).containsExactlyInAnyOrder("invoice", "receipt");
    }

    @Test
    void anUnknownOrFinishedBranchIsNotA() throws Exception {
        Xid finished = xa.prepared(billing());
        xa.finish(finished, true);
        for (Xid xid : List.of(XaClient.xid(), finished)) {
            assertThat(errorOf(() -> xa.resource().commit(xid, true))).as("one phase").isEqualTo(XAER_NOTA);
            assertThat(errorOf(() -> xa.resource().commit(xid, false))).as("two phases").isEqualTo(XAER_NOTA);
            assertThat(errorOf(() -> xa.resource().rollback(xid))).as("rollback").isEqualTo(XAER_NOTA);
            assertThat(errorOf(() -> xa.resource().forget(xid))).as("forget").isEqualTo(XAER_NOTA);
        }
    }

    @Test
    @DiffersFromActiveMq("answers XAER_RMFAIL")
    void preparingAnUnknownBranchIsNotA() {
        assertThat(errorOf(() -> xa.resource().prepare(XaClient.xid()))).isEqualTo(XAER_NOTA);
    }

    @Test
    void theSecondPhaseWithoutTheFirstIsAProtocolError() throws Exception {
        Xid xid = xa.branch(billing());
        assertThat(errorOf(() -> xa.resource().commit(xid, false))).isEqualTo(XAER_PROTO);
        assertThat(drain(output)).isEmpty();
    }

    @Test
    @DiffersFromActiveMq("takes a send to a wildcard, and prepares a branch without a send that it refused")
    void aRefusedSendMakesTheBranchVoteForRollback() throws Exception {
        Xid xid = xa.branch(() -> {
            produce(xa.session(), output, "lost with it");
            xa.session().createProducer(null).send(xa.session().createQueue("any.>"), xa.session().createMessage());
        });
        assertThat(errorOf(() -> xa.resource().prepare(xid))).isBetween(XA_RBBASE, XA_RBEND);
        assertThat(drain(output)).isEmpty();
    }

    @Test
    void aReplyToARequesterWhoHasGoneDoesNotFailTheBranch() throws Exception {
        TemporaryQueue gone = session(connect()).createTemporaryQueue();
        gone.delete();
        XaClient responder = xa(broker.url(), NO_ADVISORIES);
        Xid xid = responder.prepared(() -> {
            produce(responder.session(), output, "kept");
            responder.session().createProducer(null).send(gone, responder.session().createMessage());
        });
        responder.resource().commit(xid, false);
        assertThat(texts(drain(output))).containsExactly("kept");
    }

    @Test
    void recoverListsOnlyWhatIsPreparedAndForgetRollsBack() throws Exception {
        Xid prepared = xa.prepared(billing());
        Xid ended = xa.branch(() -> produce(xa.session(), output, "unprepared"));
        XaClient manager = xa(broker.url());
        assertThat(manager.inDoubt()).contains(prepared).doesNotContain(ended);

        xa.connection().close();
        manager.resource().forget(prepared);
        assertThat(manager.inDoubt()).doesNotContain(prepared);
        assertBilled(false);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aConsumerClosedAfterTheEndLeavesItsMessageWithTheBranch(boolean commit) throws Exception {
        MessageConsumer orders = xa.session().createConsumer(queue);
        Xid xid = xa.branch(billing(orders));
        orders.close();
        assertThat(xa.resource().prepare(xid)).isEqualTo(XA_OK);
        assertHiddenAndLocked();
        xa.finish(xid, commit);
        xa.connection().close();
        assertThat(deliveries(drain(queue))).isEqualTo(commit ? List.of() : List.of("order x2"));
    }

    @Test
    void anUnpreparedBranchEndsWithItsConnection() throws Exception {
        Link link = link();
        xa = xa(link.url());
        Xid xid = xa.branch(billing());
        link.cut();

        assertThat(delivery(next(consumer(queue)))).isEqualTo("order x2");
        XaClient manager = xa(broker.url());
        eventually(() -> assertThat(errorOf(() -> manager.resource().commit(xid, false))).isEqualTo(XAER_NOTA));
        assertThat(drain(output)).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anotherConnectionFinishesWhatALostOnePrepared(boolean commit) throws Exception {
        Link link = link();
        xa = xa(link.url());
        Xid xid = xa.prepared(billing());
        loseConsumer(link, queue);
        assertHiddenAndLocked();

        xa(broker.url()).finish(xid, commit);
        assertBilled(commit);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @OwnBroker
    void aPreparedBranchOutlastsKillsAndSoDoesItsOutcome(boolean commit) throws Exception {
        Xid xid = xa.prepared(billing());
        xa.branch(() -> produce(xa.session(), output, "never prepared"));
        for (int kill = 0; kill < 2; kill++) {
            broker.killAndRestart();
            assertThat(xa(broker.url()).inDoubt()).containsExactly(xid);
            assertHiddenAndLocked();
        }
        xa(broker.url()).finish(xid, commit);
        broker.killAndRestart();

        assertThat(xa(broker.url()).inDoubt()).isEmpty();
        assertBilled(commit);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @OwnBroker
    void waitingConsumersHearTheOutcomeOfARecoveredBranch(boolean commit) throws Exception {
        Connection connection = connectAs(name);
        session(connection).createDurableSubscriber(topic, "all");
        connection.close();
        Await.Check billing = billing();
        Xid xid = xa.prepared(() -> {
            billing.run();
            produce(xa.session(), topic, "billed");
        });
        broker.killAndRestart();

        MessageConsumer orders = consumer(queue);
        MessageConsumer news = session(connectAs(name)).createDurableSubscriber(topic, "all");
        send(queue, "later order");
        expect(orders, "later order");
        xa(broker.url()).finish(xid, commit);
        expect(commit ? news : orders, commit ? "billed" : "order");
        send(queue, "end");
        send(topic, "end");
        expect(orders, "end");
        expect(news, "end");
    }
}
