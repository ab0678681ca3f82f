package postino.bench.trial;

import jakarta.jms.Connection;
import jakarta.jms.ExceptionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import java.util.ArrayList;
import java.util.List;
import postino.bench.broker.BrokerProcess;

/** Opens a run's connections, already started, and closes them together. */
public final class Clients {
    private final BrokerProcess process;
    private final String url;
    private final ExceptionListener onError;
    private final List<Connection> open = new ArrayList<>();

    Clients(BrokerProcess process, String urlOptions, ExceptionListener onError) {
        this.process = process;
        this.url = urlOptions == null ? process.url() : process.url() + "?" + urlOptions;
        this.onError = onError;
    }

    public Connection connect() throws JMSException {
        return start(process.broker().factory(url).createConnection());
    }

    /** A session that acknowledges automatically, on a connection of its own. */
    public Session session() throws JMSException {
        return connect().createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    public XAConnection connectXa() throws JMSException {
        return start(process.broker().xaFactory(url).createXAConnection());
    }

    private <C extends Connection> C start(C connection) throws JMSException {
        open.add(connection);
        // Durable subscribers need an id, and it costs the others nothing.
        connection.setClientID("bench-" + open.size());
        connection.setExceptionListener(onError);
        connection.start();
        return connection;
    }

    void close() {
        for (Connection connection : open) {
            try {
                connection.close();
            } catch (JMSException brokerGone) {
                // The client frees its threads all the same.
            }
        }
    }
}
