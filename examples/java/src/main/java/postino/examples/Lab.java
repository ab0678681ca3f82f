package postino.examples;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Five experiments, each on the messages 1 to 10. A star marks a message flagged as redelivered. */
public final class Lab implements AutoCloseable {
    /** Keeps this run's destinations and dead letters apart from those of earlier runs. */
    private final String run = UUID.randomUUID().toString().substring(0, 8);
    private final ActiveMQConnectionFactory factory;
    private final Connection bench;
    private final Session session;

    public Lab(String url) throws JMSException {
        factory = new ActiveMQConnectionFactory(url);
        // The default is a second between attempts.
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        factory.getRedeliveryPolicy().setRedeliveryDelay(0);
        bench = connect();
        session = bench.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    public static void main(String[] args) throws Exception {
        try (Lab lab = new Lab(args.length > 0 ? args[0] : "tcp://localhost:61616")) {
            lab.listenerThatThrows();
            lab.consumerThatNeverCommits();
            lab.consumerThatCommitsAndRollsBack();
            lab.producerThatCommitsOnlyFive();
            lab.topicWithNoSubscriber(args.length > 1 ? args[1] : "http://localhost:8161");
        }
    }

    public void listenerThatThrows() throws JMSException, InterruptedException {
        System.out.println("A listener selects the even numbers and throws on multiples of four");
        Queue queue = queueOfTen("throws");
        List<String> arrived = new ArrayList<>();
        CountDownLatch expected = new CountDownLatch(3 + 2 * 7);

        Connection connection = connect();
        Session listening = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        listening.createConsumer(queue, "number % 2 = 0").setMessageListener(message -> {
            arrived.add(label(message));
            expected.countDown();
            if (number(message) % 4 == 0) {
                throw new IllegalArgumentException("a multiple of four");
            }
        });
        expected.await(10, TimeUnit.SECONDS);
        connection.close();

        show("arrived", arrived);
        show("dead letters", browse(session.createQueue("ActiveMQ.DLQ")));
        show("left in the queue", browse(queue));
    }

    public void consumerThatNeverCommits() throws JMSException {
        System.out.println("A consumer never commits");
        Queue queue = queueOfTen("uncommitted");

        Connection connection = connect();
        show("received", receive(transacted(connection).createConsumer(queue), 10));
        connection.close();

        show("left in the queue", browse(queue));
    }

    public void consumerThatCommitsAndRollsBack() throws JMSException {
        System.out.println("A consumer commits five, rolls five back, and commits them");
        Queue queue = queueOfTen("fives");

        Session transaction = transacted(bench);
        MessageConsumer consumer = transaction.createConsumer(queue);
        show("commits", receive(consumer, 5));
        transaction.commit();
        show("rolls back", receive(consumer, 5));
        transaction.rollback();
        show("commits", receive(consumer, 5));
        transaction.commit();
        transaction.close();

        show("left in the queue", browse(queue));
    }

    public void producerThatCommitsOnlyFive() throws JMSException {
        System.out.println("A producer commits only its first five");
        Queue queue = session.createQueue("lab." + run + ".half");

        Session transaction = transacted(bench);
        send(transaction, queue, 1, 5);
        transaction.commit();
        send(transaction, queue, 6, 10);
        transaction.close();

        show("delivered", receive(session.createConsumer(queue), 5));
        show("left in the queue", browse(queue));
    }

    public void topicWithNoSubscriber(String adminUrl) throws JMSException, IOException {
        System.out.println("A topic has no subscriber");
        Topic topic = session.createTopic("lab." + run + ".unheard");
        send(session, topic, 1, 10);

        try (InputStream answer = URI.create(adminUrl + "/api/destinations").toURL().openStream()) {
            Pattern.compile("\\{[^{]*\"" + Pattern.quote(topic.getTopicName()) + "\"[^}]*}")
                    .matcher(new String(answer.readAllBytes(), StandardCharsets.UTF_8))
                    .results()
                    .forEach(row -> System.out.println("  counters: " + row.group()));
        }
    }

    @Override
    public void close() throws JMSException {
        bench.close();
    }

    private Connection connect() throws JMSException {
        Connection connection = factory.createConnection();
        connection.start();
        return connection;
    }

    private static Session transacted(Connection connection) throws JMSException {
        return connection.createSession(true, Session.SESSION_TRANSACTED);
    }

    private Queue queueOfTen(String experiment) throws JMSException {
        Queue queue = session.createQueue("lab." + run + "." + experiment);
        send(session, queue, 1, 10);
        return queue;
    }

    private void send(Session sender, Destination destination, int first, int last) throws JMSException {
        MessageProducer producer = sender.createProducer(destination);
        for (int number = first; number <= last; number++) {
            Message message = sender.createTextMessage("sample " + number);
            message.setIntProperty("number", number);
            message.setStringProperty("run", run);
            producer.send(message);
        }
    }

    private static List<String> receive(MessageConsumer consumer, int count) throws JMSException {
        List<String> messages = new ArrayList<>();
        for (Message message; messages.size() < count && (message = consumer.receive(10_000)) != null; ) {
            messages.add(label(message));
        }
        return messages;
    }

    private List<String> browse(Queue queue) throws JMSException {
        List<String> messages = new ArrayList<>();
        Enumeration<?> all = session.createBrowser(queue, "run = '" + run + "'").getEnumeration();
        all.asIterator().forEachRemaining(message -> messages.add(label((Message) message)));
        return messages;
    }

    private static void show(String heading, List<String> messages) {
        System.out.println("  " + heading + ": " + (messages.isEmpty() ? "nothing" : String.join(" ", messages)));
    }

    private static String label(Message message) {
        return number(message) + (unchecked(message::getJMSRedelivered) ? "*" : "");
    }

    private static int number(Message message) {
        return unchecked(() -> message.getIntProperty("number"));
    }

    /** A listener may not throw JMSException. */
    private static <T> T unchecked(Callable<T> read) {
        try {
            return read.call();
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }
}
