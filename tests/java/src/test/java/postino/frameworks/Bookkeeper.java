package postino.frameworks;

import static postino.support.Client.prefetch;
import static postino.support.Messages.text;

import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.arjuna.utils.UuidProcessId;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import jakarta.transaction.TransactionManager;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.Scanner;
import javax.transaction.xa.XAResource;
import org.apache.derby.jdbc.EmbeddedXADataSource;
import postino.support.Client;

/**
 * A program that moves a queue's texts into a Derby table, each in one Narayana transaction, and then prints the table.
 * It keeps its files in the working folder. So that a test can strike between prepare and commit, it prints
 * "prepared TEXT" once both resources have voted and "decided TEXT" once the decision is logged, and each time
 * waits for a line.
 */
final class Bookkeeper {
    private final Scanner input = new Scanner(System.in);
    private final TransactionManager transactions = com.arjuna.ats.jta.TransactionManager.transactionManager();
    private final RecoveryManager recovery = RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
    private final XAResource database;
    private final java.sql.Connection sql;

    public static void main(String[] args) throws Exception {
        var core = arjPropertyManager.getCoreEnvironmentBean();
        core.setNodeIdentifier("bookkeeper");
        // These two would otherwise each listen on a port.
        core.setProcessImplementation(new UuidProcessId());
        arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
        jtaPropertyManager.getJTAEnvironmentBean().setXaRecoveryNodes(List.of("bookkeeper"));
        jtaPropertyManager.getJTAEnvironmentBean().setOrphanSafetyInterval(0);

        Bookkeeper bookkeeper = new Bookkeeper();
        while (true) {
            try (XAConnection broker = Client.xaConnection(args[0], prefetch(0))) {
                bookkeeper.work(broker, Client.queue(args[1]));
                break;
            } catch (JMSException lost) {
                lost.printStackTrace();
                bookkeeper.pause("reconnecting");
            }
        }
        bookkeeper.printTable();
        System.exit(0);
    }

    private Bookkeeper() throws SQLException {
        boolean first = !Files.exists(Path.of("books"));
        EmbeddedXADataSource source = new EmbeddedXADataSource();
        source.setDatabaseName("books");
        source.setCreateDatabase("create");
        javax.sql.XAConnection connection = source.getXAConnection();
        database = connection.getXAResource();
        sql = connection.getConnection();
        if (first) {
            // No key, so that a duplicate would show.
            sql.createStatement().execute("CREATE TABLE entries (text VARCHAR(20))");
        }
    }

    private void work(XAConnection broker, Queue queue) throws Exception {
        broker.start();
        XASession session = broker.createXASession();
        recover(session.getXAResource());
        MessageConsumer consumer = session.createConsumer(queue);
        while (moveOne(session.getXAResource(), consumer)) {
            // Fails if the broker went during the commit, which Narayana leaves to recovery without a word.
            session.createProducer(null).close();
        }
    }

    private void recover(XAResource broker) {
        XAResourceRecoveryHelper resources = new XAResourceRecoveryHelper() {
            @Override
            public boolean initialise(String unused) {
                return true;
            }

            @Override
            public XAResource[] getXAResources() {
                return new XAResource[] {broker, database};
            }
        };
        XARecoveryModule module = XARecoveryModule.getRegisteredXARecoveryModule();
        module.addXAResourceRecoveryHelper(resources);
        recovery.scan();
        module.removeXAResourceRecoveryHelper(resources);
    }

    private boolean moveOne(XAResource broker, MessageConsumer consumer) throws Exception {
        transactions.begin();
        // Narayana prepares and commits in the order of enlisting.
        Watched first = new Watched(broker);
        transactions.getTransaction().enlistResource(first);
        Message message = consumer.receiveNoWait();
        if (message == null) {
            transactions.rollback();
            return false;
        }
        Watched last = new Watched(database);
        transactions.getTransaction().enlistResource(last);
        try (PreparedStatement insert = sql.prepareStatement("INSERT INTO entries VALUES (?)")) {
            insert.setString(1, text(message));
            insert.execute();
        }
        last.afterPrepare = () -> pause("prepared " + text(message));
        first.beforeCommit = () -> pause("decided " + text(message));
        transactions.commit();
        return true;
    }

    private void pause(String step) {
        System.out.println(step);
        if (!input.hasNextLine()) {
            // The test is gone.
            Runtime.getRuntime().halt(1);
        }
        input.nextLine();
    }

    private void printTable() throws SQLException {
        try (ResultSet rows = sql.createStatement().executeQuery("SELECT text FROM entries")) {
            StringBuilder line = new StringBuilder("rows");
            while (rows.next()) {
                line.append(' ').append(rows.getString(1));
            }
            System.out.println(line);
        }
    }
}
