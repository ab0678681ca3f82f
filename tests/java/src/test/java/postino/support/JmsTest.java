package postino.support;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;

/** Gives each test a broker, a queue and a topic that no other test uses, and closes what it opened. */
public abstract class JmsTest {
    private static final AtomicInteger TESTS = new AtomicInteger();

    protected Broker broker;
    /** Unique to the test, so it also serves as a client id. */
    protected String name;
    protected Queue queue;
    protected Topic topic;

    private final Deque<AutoCloseable> opened = new ConcurrentLinkedDeque<>();

    @BeforeEach
    final void findBroker(TestInfo test) throws IOException {
        var method = test.getTestMethod().orElseThrow();
        name = method.getName() + "-" + TESTS.incrementAndGet();
        queue = Client.queue(name);
        topic = Client.topic(name);
        boolean own = method.isAnnotationPresent(OwnBroker.class) || getClass().isAnnotationPresent(OwnBroker.class);
        broker = own ? closeLater(new Broker(name)) : Broker.shared();
    }

    @AfterEach
    final void closeEverything() throws Exception {
        for (AutoCloseable resource : opened) {
            try {
                resource.close();
            } catch (JMSException lost) {
                // Many tests break their connections on purpose.
            }
        }
    }

    protected <T extends AutoCloseable> T closeLater(T resource) {
        opened.push(resource);
        return resource;
    }

    protected <T> Future<T> inBackground(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    protected Link link() throws IOException {
        return closeLater(new Link(broker));
    }

    /** A connection that is not started and has no client id yet. */
    protected Connection open(String url, String... options) throws JMSException {
        Connection connection = Client.factory(url, options).createConnection();
        opened.push(connection::close);
        return connection;
    }

    protected Connection connect(String... options) throws JMSException {
        return started(open(broker.url(), options));
    }

    protected Connection connect(Link link, String... options) throws JMSException {
        return started(open(link.url(), options));
    }

    protected Connection connectAs(String clientId, String... options) throws JMSException {
        Connection connection = open(broker.url(), options);
        connection.setClientID(clientId);
        return started(connection);
    }

    protected Connection connectWithFailover(String url, String... options) throws JMSException {
        return started(open(Client.failover(url), options));
    }

    /** An XA session on a started connection of its own. */
    protected XaClient xa(String url, String... options) throws JMSException {
        XAConnection connection = Client.xaConnection(url, options);
        opened.push(connection::close);
        connection.start();
        XASession session = connection.createXASession();
        return new XaClient(connection, session, session.getXAResource());
    }

    private static Connection started(Connection connection) throws JMSException {
        connection.start();
        return connection;
    }

    protected static Session session(Connection connection, int mode) throws JMSException {
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    protected static Session session(Connection connection) throws JMSException {
        return session(connection, Session.AUTO_ACKNOWLEDGE);
    }

    protected static Session transacted(Connection connection) throws JMSException {
        return session(connection, Session.SESSION_TRANSACTED);
    }

    /** An auto-acknowledging consumer on a connection of its own. */
    protected MessageConsumer consumer(Destination destination, String... options) throws JMSException {
        return session(connect(options)).createConsumer(destination);
    }

    /** The destination of this test with more to its name. */
    protected Queue queue(String suffix) {
        return Client.queue(name + suffix);
    }

    protected Topic topic(String suffix) {
        return Client.topic(name + suffix);
    }

    /** Stores the texts, in one transaction so that thousands are quick. */
    protected void send(Destination destination, String... texts) throws JMSException {
        Connection connection = connect();
        Session session = transacted(connection);
        Messages.produce(session, destination, texts);
        session.commit();
        connection.close();
    }

    /** Consumes what the queue can hand out now. It pulls, so the end is the broker's word and not a timeout. */
    protected List<Message> drain(Queue source) throws JMSException {
        Connection connection = connect(Client.prefetch(0));
        MessageConsumer consumer = session(connection).createConsumer(source);
        List<Message> messages = new ArrayList<>();
        for (Message message; (message = consumer.receiveNoWait()) != null; ) {
            messages.add(message);
        }
        connection.close();
        return messages;
    }

    /** Returns once the broker has answered a command sent after all that this session sent before. */
    protected static void roundTrip(Session session) throws JMSException {
        session.createProducer(null).close();
    }

    protected Counters counters(Destination destination) throws IOException, JMSException {
        return Counters.read(broker, destination).orElseThrow(() -> new AssertionError(destination + " is not listed"));
    }

    protected void awaitCounters(Destination destination, Counters expected) throws Exception {
        Await.eventually(() -> assertThat(counters(destination)).isEqualTo(expected));
    }

    /** Cuts the link and waits until the broker has noticed that the destination's only consumer is gone. */
    protected void loseConsumer(Link link, Destination destination) throws Exception {
        link.cut();
        Await.eventually(() -> assertThat(counters(destination).consumers()).as("consumers").isZero());
    }
}
