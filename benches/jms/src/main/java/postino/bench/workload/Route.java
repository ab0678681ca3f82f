package postino.bench.workload;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;

/** How messages find their consumers. The defaults describe one shared queue. */
interface Route {
    int consumers();

    /** Deliveries of each message. Consumer {@code n} receives copy {@code n % copies()}. */
    default int copies() {
        return 1;
    }

    /** How many groups, teams or topics the messages cycle through. */
    default int keys() {
        return 1;
    }

    /** Null if {@link #send} names one for each message. */
    default Destination destination(Session session) throws JMSException {
        return session.createQueue("bench");
    }

    default MessageConsumer subscribe(Session session, int consumer) throws JMSException {
        return session.createConsumer(destination(session));
    }

    default void send(Session session, MessageProducer producer, Message message, int key) throws JMSException {
        producer.send(message);
    }

    default boolean reaches(int number, int consumer) {
        return true;
    }

    record Queue(int consumers) implements Route {}

    record Groups(int consumers, int keys) implements Route {
        @Override
        public void send(Session session, MessageProducer producer, Message message, int key) throws JMSException {
            message.setStringProperty("JMSXGroupID", "group-" + key);
            producer.send(message);
        }
    }

    /** Every durable subscriber gets every message. */
    record Fanout(int consumers) implements Route {
        @Override
        public int copies() {
            return consumers;
        }

        @Override
        public Topic destination(Session session) throws JMSException {
            return session.createTopic("bench");
        }

        @Override
        public MessageConsumer subscribe(Session session, int consumer) throws JMSException {
            return session.createDurableSubscriber(destination(session), "bench-" + consumer);
        }
    }

    /** Each key has subscribers of its own, one for each copy. */
    interface Keyed extends Route {
        @Override
        default int keys() {
            return consumers() / copies();
        }

        @Override
        default boolean reaches(int number, int consumer) {
            return number % keys() == consumer / copies();
        }
    }

    /** One topic, on which each subscriber selects its own team. */
    record Selectors(int consumers) implements Keyed {
        @Override
        public Destination destination(Session session) throws JMSException {
            return session.createTopic("bench");
        }

        @Override
        public MessageConsumer subscribe(Session session, int consumer) throws JMSException {
            return session.createConsumer(destination(session), "TEAM = 'team-" + consumer + "'");
        }

        @Override
        public void send(Session session, MessageProducer producer, Message message, int key) throws JMSException {
            message.setStringProperty("TEAM", "team-" + key);
            producer.send(message);
        }
    }

    /** A topic for each key, matched by one subscription with each kind of wildcard. */
    record Wildcards(int consumers) implements Keyed {
        private static final String[] ENDINGS = {".*.price", ".>"};

        @Override
        public int copies() {
            return ENDINGS.length;
        }

        @Override
        public Destination destination(Session session) {
            return null;
        }

        @Override
        public MessageConsumer subscribe(Session session, int consumer) throws JMSException {
            return session.createConsumer(topic(session, consumer / copies(), ENDINGS[consumer % copies()]));
        }

        @Override
        public void send(Session session, MessageProducer producer, Message message, int key) throws JMSException {
            producer.send(topic(session, key, ".eu.price"), message);
        }

        private static Destination topic(Session session, int key, String ending) throws JMSException {
            return session.createTopic("bench." + key + ending);
        }
    }
}
