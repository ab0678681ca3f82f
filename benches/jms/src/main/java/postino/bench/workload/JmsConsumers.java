package postino.bench.workload;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;
import postino.bench.trial.Ledger;
import postino.bench.trial.Trial;

/** A flow's consumers, as listeners of a stock JMS client. */
final class JmsConsumers {
    /** The client walks a session's consumers for each message, so a long list would make it the bottleneck. */
    private static final int MOST_CONSUMERS_A_SESSION = 20;

    private final List<Connection> connections = new ArrayList<>();
    private final List<Session> transacted = new ArrayList<>();

    /** Subscribes them in the order of their numbers, on which the stand-in relies. */
    JmsConsumers(Trial trial, Flow flow, Ledger ledger, IntConsumer onArrival) throws JMSException {
        var sessions = new Session[flow.consumerConnections()];
        for (int i = 0; i < sessions.length; i++) {
            connections.add(switch (flow.twist()) {
                case PREFETCH_0 -> trial.clients.connect(0);
                case PREFETCH_1 -> trial.clients.connect(1);
                default -> trial.clients.connect();
            });
        }
        for (int i = 0; i < flow.route().consumers(); i++) {
            int consumer = i;
            int place = consumer % sessions.length;
            if (consumer / sessions.length % MOST_CONSUMERS_A_SESSION == 0) {
                sessions[place] = session(connections.get(place), flow.receivesPerCommit() > 0);
            }
            Session session = sessions[place];
            var received = new int[1];
            MessageConsumer subscribed = subscribe(trial, flow.route(), session, consumer);
            Trial.Handler handler = message -> {
                int number = ledger.numberOf(message);
                onArrival.accept(number);
                flow.deliver(ledger, number, consumer);
                if (flow.receivesPerCommit() > 0 && ++received[0] % flow.receivesPerCommit() == 0) {
                    session.commit();
                }
            };
            if (flow.twist() == Flow.Twist.PREFETCH_0) {
                trial.pull(subscribed, handler);
            } else {
                trial.listen(subscribed, handler);
            }
        }
    }

    private Session session(Connection connection, boolean inTransactions) throws JMSException {
        if (!inTransactions) {
            return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        }
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        transacted.add(session);
        return session;
    }

    private static MessageConsumer subscribe(Trial trial, Route route, Session session, int consumer) throws JMSException {
        String name = route.source(trial.name, consumer);
        if (!route.onTopic()) {
            return session.createConsumer(session.createQueue(name));
        }
        Topic topic = session.createTopic(trial.contestant.spell(name));
        return route.durable()
                ? session.createDurableSubscriber(topic, "bench-" + consumer)
                : session.createConsumer(topic, route.selector(consumer));
    }

    /** Leaves nothing in the store to weigh on the broker's next run. */
    void commitRest() throws JMSException {
        if (transacted.isEmpty()) {
            return;
        }
        for (Connection connection : connections) {
            connection.stop();
        }
        for (Session session : transacted) {
            session.commit();
        }
    }
}
