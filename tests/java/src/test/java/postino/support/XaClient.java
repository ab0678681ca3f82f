package postino.support;

import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.XA_OK;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.UUID;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.command.XATransactionId;

/** An XA session, with the steps that a transaction manager would take on it. */
public record XaClient(XAConnection connection, XASession session, XAResource resource) {
    /** A new name for a branch. Its bytes are not text. */
    public static Xid xid() {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(0x20004);
        xid.setGlobalTransactionId(UUID.randomUUID().toString().getBytes(StandardCharsets.UTF_16));
        xid.setBranchQualifier(new byte[] {0, -1});
        return xid;
    }

    /** Does the work in a new branch, and ends it. */
    public Xid branch(Await.Check work) throws Exception {
        Xid xid = xid();
        resource.start(xid, TMNOFLAGS);
        work.run();
        resource.end(xid, TMSUCCESS);
        return xid;
    }

    public Xid prepared(Await.Check work) throws Exception {
        Xid xid = branch(work);
        assertThat(resource.prepare(xid)).as("the vote").isEqualTo(XA_OK);
        return xid;
    }

    /** Ends a prepared branch. */
    public void finish(Xid xid, boolean commit) throws XAException {
        if (commit) {
            resource.commit(xid, false);
        } else {
            resource.rollback(xid);
        }
    }

    public List<Xid> inDoubt() throws XAException {
        return List.of(resource.recover(TMSTARTRSCAN));
    }
}
