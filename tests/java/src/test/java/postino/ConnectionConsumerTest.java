package postino;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.event;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.delivery;
import static postino.support.Messages.numbers;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.ServerSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import java.util.Deque;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.JmsTest;
import postino.support.OpenWireOnly;

/** The way an application server feeds message-driven beans. */
class ConnectionConsumerTest extends JmsTest {
    private final BlockingQueue<String> received = new LinkedBlockingQueue<>();

    /** Runs each loaded session on a thread. It grows rather than waits, for its caller also reads the socket. */
    private ServerSessionPool pool(Connection connection, int mode) {
        Deque<ServerSession> idle = new ConcurrentLinkedDeque<>();
        return () -> {
            ServerSession reused = idle.poll();
            if (reused != null) {
                return reused;
            }
            Session session = session(connection, mode);
            session.setMessageListener(message -> handle(session, message));
            return new ServerSession() {
                @Override
                public Session getSession() {
                    return session;
                }

                @Override
                public void start() {
                    inBackground(() -> {
                        session.run();
                        return idle.add(this);
                    });
                }
            };
        };
    }

    /** A transacted session commits all but the first delivery of "retry". */
    private void handle(Session session, Message message) {
        received.add(delivery(message));
        try {
            if (session.getTransacted() && delivery(message).equals("retry x1")) {
                session.rollback();
            } else if (session.getTransacted()) {
                session.commit();
            }
        } catch (JMSException failure) {
            received.add(failure.toString());
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {AUTO_ACKNOWLEDGE, SESSION_TRANSACTED})
    void aPoolOfSessionsConsumesEachSelectedMessageOnce(int mode) throws Exception {
        Connection connection = connect();
        connection.createConnectionConsumer(queue, "n >= 10", pool(connection, mode), 10);
        send(queue, numbers(0, 210));

        awaitCounters(queue, enqueued(210).dequeued(200).waiting(10).consumers(1));
        assertThat(received).containsExactlyInAnyOrderElementsOf(Stream.of(numbers(10, 210)).map(n -> n + " x1").toList());
    }

    @Test
    @OpenWireOnly("acknowledging in the transaction of the pooled session")
    void aRolledBackMessageComesAgain() throws Exception {
        Connection connection = connect();
        connection.createConnectionConsumer(queue, null, pool(connection, SESSION_TRANSACTED), 10);
        send(queue, "retry");
        awaitCounters(queue, enqueued(1).dequeued(1).consumers(1));
        assertThat(received).containsExactly("retry x1", "retry x2");
    }

    @Test
    void aDurableOneGetsWhatItMissed() throws Exception {
        Connection connection = connectAs(name);
        ServerSessionPool pool = pool(connection, AUTO_ACKNOWLEDGE);
        ConnectionConsumer first = connection.createDurableConnectionConsumer(topic, "beans", null, pool, 10);
        first.close();
        roundTrip(session(connection));
        send(topic, "missed");

        connection.createDurableConnectionConsumer(topic, "beans", null, pool, 10);
        assertThat(event(received)).isEqualTo("missed x1");
    }
}
