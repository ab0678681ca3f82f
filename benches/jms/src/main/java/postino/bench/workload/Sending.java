package postino.bench.workload;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;

import jakarta.jms.JMSException;
import jakarta.jms.Session;
import jakarta.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import postino.bench.trial.Clients;
import postino.bench.trial.Trial;

/** What a producer asks the broker to promise. */
interface Sending {
    Sender open(Clients clients) throws JMSException;

    record Sender(Session session, int deliveryMode, Unit unit) {}

    /** One unit of work, made of one or more sends. */
    interface Unit {
        void perform(Trial.Step send) throws Exception;
    }

    Sending TRANSIENT = singly(NON_PERSISTENT);
    Sending DURABLE = singly(PERSISTENT);

    /** One message to each two-phase commit. */
    Sending XA = clients -> {
        XASession session = clients.connectXa().createXASession();
        XAResource resource = session.getXAResource();
        return new Sender(session, PERSISTENT, send -> {
            Xid xid = Branch.next();
            resource.start(xid, XAResource.TMNOFLAGS);
            send.run();
            resource.end(xid, XAResource.TMSUCCESS);
            if (resource.prepare(xid) != XAResource.XA_OK) {
                throw new IllegalStateException("a branch with a send was prepared as read-only");
            }
            resource.commit(xid, false);
        });
    };

    static Sending transacted(int sendsPerCommit) {
        return clients -> {
            Session session = clients.connect().createSession(true, Session.SESSION_TRANSACTED);
            return new Sender(session, PERSISTENT, send -> {
                for (int i = 0; i < sendsPerCommit; i++) {
                    send.run();
                }
                session.commit();
            });
        };
    }

    private static Sending singly(int deliveryMode) {
        return clients -> new Sender(clients.session(), deliveryMode, Trial.Step::run);
    }
}
