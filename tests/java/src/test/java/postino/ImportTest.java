package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.produceWith;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import postino.support.Broker;
import postino.support.Counters;
import postino.support.Importer;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.Mixture;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;
import postino.support.XaClient;

/** {@code postino import activemq}, from a real ActiveMQ of the client's version. */
@Tag("import")
@OwnBroker
@Execution(ExecutionMode.CONCURRENT)
@OpenWireOnly("the ActiveMQ that is imported from")
class ImportTest extends JmsTest {
    private static final int MESSAGES = Integer.getInteger("import.messages", 4500);
    private static final long HOUR = 3_600_000;

    private Broker activeMq;
    private String authority;
    private int compressed;

    @Test
    @Timeout(900)
    void mixedMessagesComeOverOnceThoughTheImportIsKilledTwice() throws Exception {
        startActiveMq();
        List<Queue> queues = List.of(queue(".a"), queue(".b"), queue(".c"));
        Map<String, List<String>> sent = fill(queues);
        Map<String, List<String>> received = new TreeMap<>();
        long start = System.nanoTime();

        // Killed with a batch stored here and still there. Consumers take it, and postino is killed too.
        Link toPostino = link();
        toPostino.loseRepliesAfter(MESSAGES * 100L);
        between(activeMq.url(), toPostino.url()).killOnceCutOff(toPostino);
        assertThat(total(broker, queues) + total(activeMq, queues)).as("in both").isGreaterThan(MESSAGES);
        long away = System.nanoTime();
        receive(queues, received);
        broker.killAndRestart();
        away = System.nanoTime() - away;

        // Killed while it talks to ActiveMQ, and postino again, with messages that are not persistent.
        Link toActiveMq = closeLater(new Link(activeMq));
        toActiveMq.loseRepliesAfter(7000 + MESSAGES / 3);
        between(toActiveMq.url(), broker.url()).killOnceCutOff(toActiveMq);
        assertThat(total(broker, queues)).isPositive();
        assertThat(total(activeMq, queues)).isPositive();
        broker.killAndRestart();

        assertThat(importing().ends(0)).hasSize(4).last().asString().endsWith("moved in all");
        System.out.printf("%d messages imported in %.1f s%n", MESSAGES, (System.nanoTime() - start - away) / 1e9);
        assertThat(total(activeMq, queues)).isZero();
        receive(queues, received);
        assertThat(received.keySet()).isEqualTo(sent.keySet());
        sent.forEach((lane, all) -> assertThat(received.get(lane)).as(lane).isEqualTo(all));
        assertThat(compressed).isGreaterThan(MESSAGES / 3);
    }

    @Test
    void aSubscriptionComesOnItsOwnTermsAndFeedsNoOther() throws Exception {
        startActiveMq();
        Connection there = open(activeMq.url());
        there.setClientID("shop:1");
        session(there).createDurableSubscriber(topic, "late", "n >= 2", false).close();
        session(there).createDurableSubscriber(topic, "all").close();
        session(there).createDurableSubscriber(topic, "clash").close();
        Session publisher = transacted(there);
        produce(publisher, topic, numbers(0, 1500));
        publisher.commit();
        there.close();
        activeMq.restart();
        Connection here = connectAs("shop:1");
        session(here).createDurableSubscriber(topic, "clash", "n < 0", false).close();
        MessageConsumer bystander = session(here).createDurableSubscriber(topic, "bystander");

        String[] asked = {"--subscription", "shop:1:late", "--subscription", "shop:1:clash", "--subscription", "shop:1:typo"};
        assertThat(importing(asked).ends(1)).containsExactly(
                "0 shop:1:clash on " + topic,
                "1498 shop:1:late on " + topic,
                "1498 moved in all",
                "Left in ActiveMQ:",
                "shop:1:typo: ActiveMQ has no such subscription",
                "shop:1:clash on " + topic + ": postino: shop:1:clash exists here with another topic or selector: unsubscribe it first",
                "shop:1:all on " + topic + ": name it with --subscription");
        assertThat(Counters.read(activeMq, topic).orElseThrow().waiting()).isEqualTo(3000);

        send(topic, "1", "1500");
        assertThat(((TextMessage) next(bystander)).getText()).isEqualTo("1");
        MessageConsumer late = session(here).createDurableSubscriber(topic, "late", "n >= 2", false);
        for (String expected : numbers(2, 1501)) {
            assertThat(((TextMessage) next(late)).getText()).isEqualTo(expected);
        }
    }

    @Test
    void aDryRunMovesNothingAndWhatCannotMoveIsReported(@TempDir Path folder) throws Exception {
        startActiveMq();
        Path config = Files.writeString(folder.resolve("postino.toml"), "[limits]\nmessage_bytes = \"10KiB\"\n");
        broker = closeLater(Broker.postino(name + "-small", "--config", config.toString()));
        Connection there = open(activeMq.url());
        there.start();
        Session session = session(there);
        produce(session, queue(".a"), "before");
        String large = produceWith(session, queue(".a"), "x".repeat(20_000), Map.of()).getJMSMessageID();
        produce(session, queue(".a"), "after");
        session.createConsumer(queue(".empty")).close();
        produceWith(session, queue(".a"), "later", Map.of("AMQ_SCHEDULED_DELAY", HOUR));
        XaClient branch = xa(activeMq.url());
        branch.prepared(() -> produce(branch.session(), queue(".a"), "in doubt"));
        produceWith(session, queue(".group"), "held", Map.of("JMSXGroupID", "theirs"));
        MessageConsumer owner = session(there, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue(".group?consumer.prefetchSize=1"));
        next(owner);
        produceWith(session, queue(".group"), "pinned", Map.of("JMSXGroupID", "theirs"));
        produce(session, queue(".group"), "free");

        String tooLarge = queue(".a") + ": " + large + ": a message of 20004 bytes is over the limit of 10240: split it";
        assertThat(importing("--dry-run", "--queue", name + ".*").ends(1)).containsExactly(
                "2 " + queue(".a"), "0 " + queue(".empty"), "3 " + queue(".group"), "5 would move in all",
                "Left in ActiveMQ:", tooLarge);
        assertThat(Counters.read(broker, queue(".a"))).isEmpty();

        assertThat(importing().ends(1)).containsExactly(
                "2 " + queue(".a"), "0 " + queue(".empty"), "1 " + queue(".group"), "3 moved in all",
                "Left in ActiveMQ:", tooLarge,
                queue(".group") + ": ActiveMQ shows 2 more, but does not hand them over: stop the queue's other consumers, and run again",
                "scheduled messages: 1; run again once they have fallen due",
                "prepared XA branches: 1; run again once they are resolved");
        List<Message> moved = drain(queue(".a"));
        assertThat(texts(moved)).containsExactly("before", "after");
        assertThat(moved.get(0).getJMSRedelivered()).isFalse();
        assertThat(counters(queue(".empty"))).isEqualTo(Counters.enqueued(0));
        assertThat(next(session.createConsumer(queue(".a"))).getJMSMessageID()).isEqualTo(large);

        there.close();
        assertThat(importing("--queue", name + ".group").ends(0)).contains("2 moved in all");
        List<Message> group = drain(queue(".group"));
        assertThat(texts(group)).containsExactly("free", "held", "pinned");
        assertThat(group.get(1).getJMSRedelivered()).isTrue();
    }

    @Test
    void itLogsInOverTlsAndTakesNamedQueuesWhereThereAreNoAdvisories(@TempDir Path folder) throws Exception {
        String keystore = folder.resolve("keys.p12").toString();
        authority = folder.resolve("authority.pem").toString();
        keytool(keystore, "-genkeypair", "-keyalg", "EC", "-dname", "CN=old", "-ext", "san=ip:127.0.0.1");
        keytool(keystore, "-exportcert", "-rfc", "-file", authority);
        startActiveMq("--bare", "--user", "anna", "--password", "secret", "--keystore", keystore);
        ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(activeMq.url());
        factory.setTrustStore(keystore);
        factory.setTrustStorePassword("secret");
        Connection there = factory.createConnection("anna", "secret");
        produceWith(session(there), queue, "due", Map.of("AMQ_SCHEDULED_DELAY", HOUR));
        there.close();

        assertThat(importing().ends(3)).singleElement().asString().contains("certificate");
        assertThat(importing("--activemq-ca", authority).ends(1)).singleElement().asString().contains("ActiveMQ refused", "SecurityException");
        assertThat(asAnna("wrong").ends(1)).singleElement().asString().contains("SecurityException").doesNotContain("wrong");
        assertThat(asAnna("secret").ends(1)).singleElement().asString().contains("advisories are off", "--queue");
        assertThat(between(broker.url(), broker.url()).ends(3)).singleElement().asString().contains("that is a postino broker");

        Broker open = broker;
        Path config = Files.writeString(folder.resolve("postino.toml"), "[role.sender]\nsend = ['queue://>']\ncreate = ['queue://>']\n");
        broker = closeLater(Broker.postino(name + "-guarded", "--config", config.toString(), "--anonymous", "sender"));
        assertThat(asAnna("secret", "--queue", name).ends(4)).last().asString().contains("needs admin");
        broker = open;
        assertThat(asAnna("secret", "--queue", name).ends(0)).containsExactly("1 " + queue, "1 moved in all");

        // ActiveMQ had it in the queue, so it is not scheduled again.
        Message due = drain(queue).get(0);
        assertThat(due.getLongProperty("AMQ_SCHEDULED_DELAY")).isEqualTo(HOUR);
        assertThat(due.getStringProperty("JMSXUserID")).isEqualTo("anna");
    }

    @Test
    void aQueueThatFillsUpTakesWhatFitsAndTheRestComesWithTheNextRuns(@TempDir Path folder) throws Exception {
        startActiveMq("--bare");
        String policy = "[[policy]]\nqueue = '>'\nmax_messages = 100\nwhen_full = 'refuse'\n";
        Path config = Files.writeString(folder.resolve("postino.toml"), policy);
        broker = closeLater(Broker.postino(name + "-limited", "--config", config.toString()));
        Session there = transacted(open(activeMq.url()));
        produce(there, queue, numbers(0, 250));
        there.commit();

        String full = queue + ": postino: " + queue + " is full: consume from it, or raise its limit";
        List<String> received = new ArrayList<>();
        for (int run = 0; run < 2; run++) {
            assertThat(importing("--queue", name).ends(1)).containsExactly("100 " + queue, "100 moved in all", "Left in ActiveMQ:", full);
            assertThat(importing("--queue", name).ends(1)).contains("0 moved in all", full);
            received.addAll(texts(drain(queue)));
        }
        assertThat(importing("--queue", name).ends(0)).contains("50 moved in all");
        received.addAll(texts(drain(queue)));
        assertThat(received).containsExactly(numbers(0, 250));
    }

    @Test
    void itLogsInToPostinoWithAPassword() throws Exception {
        startActiveMq("--bare");
        broker = closeLater(Broker.postino(name + "-users", "--config", "../access/users.toml"));
        produce(session(open(activeMq.url())), queue, "guarded");

        assertThat(importing("--queue", name).ends(4)).hasSize(1);
        assertThat(importing("--queue", name, "--user", "root").ends(2)).singleElement().asString().contains("POSTINO_PASSWORD");
        assertThat(asRoot("mistaken").ends(4)).singleElement().asString().doesNotContain("mistaken");
        assertThat(asRoot("secret").ends(0)).containsExactly("1 " + queue, "1 moved in all");
        Connection here = new ActiveMQConnectionFactory(broker.url()).createConnection("root", "secret");
        here.start();
        assertThat(((TextMessage) next(session(here).createConsumer(queue))).getText()).isEqualTo("guarded");
        here.close();
    }

    private Importer asRoot(String password) throws IOException {
        Map<String, String> environment = Map.of("POSTINO_PASSWORD", password);
        return closeLater(new Importer(activeMq.url(), broker.url(), environment, "--queue", name, "--user", "root"));
    }

    private void startActiveMq(String... options) throws IOException {
        activeMq = closeLater(Broker.activeMq(name + "-activemq", options));
    }

    private static void keytool(String keystore, String... arguments) throws Exception {
        String keytool = Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
        List<String> command = new ArrayList<>(List.of(keytool, "-keystore", keystore, "-storepass", "secret"));
        command.addAll(List.of(arguments));
        assertThat(new ProcessBuilder(command).start().waitFor()).isZero();
    }

    private Importer importing(String... options) throws IOException {
        return closeLater(new Importer(activeMq.url(), broker.url(), Map.of(), options));
    }

    private Importer between(String from, String to) throws IOException {
        return closeLater(new Importer(from, to, Map.of()));
    }

    private Importer asAnna(String password, String... options) throws IOException {
        List<String> all = new ArrayList<>(List.of("--activemq-user", "anna", "--activemq-ca", authority));
        all.addAll(List.of(options));
        Map<String, String> environment = Map.of("ACTIVEMQ_PASSWORD", password);
        return closeLater(new Importer(activeMq.url(), broker.url(), environment, all.toArray(String[]::new)));
    }

    /** Two producers take turns, and one compresses. Returns what each queue has at each priority. */
    private Map<String, List<String>> fill(List<Queue> queues) throws JMSException {
        Map<String, List<String>> sent = new TreeMap<>();
        List<Session> sessions = List.of(transacted(open(activeMq.url())), transacted(open(activeMq.url(), "jms.useCompression=true")));
        for (int first = 0; first < MESSAGES; first += 250) {
            Session session = sessions.get(first / 250 % 2);
            MessageProducer producer = session.createProducer(null);
            for (int n = first; n < Math.min(first + 250, MESSAGES); n++) {
                file(Mixture.send(session, producer, queues.get(n / 4 % queues.size()), n), sent);
            }
            session.commit();
        }
        return sent;
    }

    private void receive(List<Queue> queues, Map<String, List<String>> received) throws Exception {
        for (Queue one : queues) {
            long waiting = Counters.read(broker, one).map(Counters::waiting).orElse(0L);
            Connection connection = connect();
            Session session = transacted(connection);
            MessageConsumer consumer = session.createConsumer(one);
            for (long count = 0; count < waiting; count++) {
                Message message = next(consumer);
                compressed += ((ActiveMQMessage) message).isCompressed() ? 1 : 0;
                file(message, received);
            }
            session.commit();
            connection.close();
        }
    }

    /** Brokers keep order among messages of one priority and one delivery mode. */
    private static void file(Message message, Map<String, List<String>> lanes) throws JMSException {
        boolean persistent = message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT;
        String lane = message.getJMSDestination() + " " + message.getJMSPriority() + " " + persistent;
        lanes.computeIfAbsent(lane, key -> new ArrayList<>()).add(Mixture.describe(message));
    }

    private static long total(Broker in, List<Queue> queues) throws Exception {
        long total = 0;
        for (Queue one : queues) {
            total += Counters.read(in, one).map(it -> it.waiting() + it.inFlight()).orElse(0L);
        }
        return total;
    }
}
