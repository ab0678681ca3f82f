package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static postino.support.Messages.all;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.produce;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.DestinationInfo;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import postino.support.Await;
import postino.support.Client;
import postino.support.JmsTest;
import postino.support.Link;
import postino.support.OwnBroker;

@OwnBroker
@Tag("configured")
@Tag("openwire")
class AccessTest extends JmsTest {
    private static final Path USERS = Path.of("../access/users.toml");
    private static final Queue ORDERS = Client.queue("shop.orders");
    private static final Topic NEWS = Client.topic("shop.news");
    private static final String STORE_PASSWORD = "unguarded";

    @TempDir
    Path folder;

    private Connection logIn(ConnectionFactory factory, String user, String clientId) throws JMSException {
        Connection connection = factory.createConnection(user, "secret");
        closeLater(connection::close);
        if (clientId != null) {
            connection.setClientID(clientId);
        }
        connection.start();
        return connection;
    }

    private Connection logIn(String user) throws JMSException {
        return logIn(Client.factory(broker.url()), user, user);
    }

    private static void attempt(ActiveMQConnection connection, String operation, String user) throws JMSException {
        Session session = session(connection);
        ActiveMQDestination fresh = (ActiveMQDestination) Client.queue("shop." + operation + "." + user);
        switch (operation) {
            case "send" -> produce(session, ORDERS, "x");
            case "publish" -> produce(session, NEWS, "x");
            case "consume" -> session.createConsumer(ORDERS);
            case "listen" -> session.createConsumer(NEWS);
            case "browse" -> all(session.createBrowser(ORDERS));
            case "subscribe" -> session.createDurableSubscriber(NEWS, "all");
            case "create" -> connection.syncSendPacket(new DestinationInfo(
                    connection.getConnectionInfo().getConnectionId(), DestinationInfo.ADD_OPERATION_TYPE, fresh));
            case "send-first" -> produce(session, fresh, "x");
            case "delete" -> connection.destroyDestination(fresh);
            case "consume-within" -> session.createConsumer(Client.queue("shop.>"));
            case "consume-beyond" -> session.createConsumer(Client.queue("*.orders"));
            case "send-list" -> produce(session, Client.queue("shop.orders,bank.orders"), "x");
            case "send-reply-to" -> {
                Message message = session.createMessage();
                message.setJMSReplyTo(Client.queue("bank.orders"));
                session.createProducer(null).send(ORDERS, message);
            }
            case "temporary" -> session.createTemporaryQueue();
            case "watch-connections" -> session.createConsumer(Client.topic("ActiveMQ.Advisory.Connection"));
            default -> throw new IllegalArgumentException(operation);
        }
    }

    @Test
    void eachUserMayDoWhatTheTableSaysAndNoMore() throws Exception {
        broker.restartWith(USERS, "tcp");
        List<String> users = Files.readAllLines(USERS).stream()
                .filter(line -> line.startsWith("[user."))
                .map(line -> line.substring("[user.".length(), line.length() - 1))
                .toList();
        int tried = 0;
        for (String line : Files.readAllLines(USERS.resolveSibling("table.txt"))) {
            List<String> row = List.of(line.split(" +"));
            if (line.isEmpty() || line.startsWith("#") || line.startsWith("api-")) {
                continue;
            }
            for (String user : users) {
                ActiveMQConnection connection = (ActiveMQConnection) logIn(user);
                var outcome = assertThat(catchThrowable(() -> attempt(connection, row.get(0), user)));
                outcome.as("%s as %s", row.get(0), user);
                if (row.contains(user)) {
                    outcome.isNull();
                } else {
                    outcome.isInstanceOf(JMSSecurityException.class).hasMessageContaining("has not been granted");
                }
                connection.close();
                tried++;
            }
        }
        assertThat(tried).isEqualTo(150);
    }

    @Test
    void aWrongOrMissingLoginIsASecurityException() throws Exception {
        broker.restartWith(USERS, "tcp");
        for (String url : List.of(broker.url(), Client.failover(broker.url()))) {
            assertThatThrownBy(() -> logIn(Client.factory(url), "stranger", null)).isInstanceOf(JMSSecurityException.class);
            assertThatThrownBy(open(url)::start).isInstanceOf(JMSSecurityException.class);
        }
    }

    @Test
    void aRequestIsAnsweredOnATemporaryQueueAndNamesItsRealSender() throws Exception {
        broker.restartWith(USERS, "tcp");
        Session requester = session(logIn("pioneer"));
        Session responder = session(logIn("root"));
        Queue replies = requester.createTemporaryQueue();
        Message request = requester.createMessage();
        request.setJMSReplyTo(replies);
        request.setStringProperty("JMSXUserID", "root");
        requester.createProducer(ORDERS).send(request);

        Message received = next(responder.createConsumer(ORDERS, "JMSXUserID = 'pioneer'"));
        assertThat(received.getStringProperty("JMSXUserID")).isEqualTo("pioneer");
        produce(responder, received.getJMSReplyTo(), "answer");
        expect(requester.createConsumer(replies), "answer");
    }

    @Test
    void aFailoverClientLogsInAgainWithALargeMessageRightBehindItsLogin() throws Exception {
        broker.restartWith(USERS, "tcp");
        Link link = link();
        Session sender = session(logIn(Client.factory(Client.failover(link.url())), "sender", null));
        String large = "x".repeat(1 << 20);
        link.cut();
        produce(sender, ORDERS, large);
        expect(session(logIn("consumer")).createConsumer(ORDERS), large);
    }

    @Test
    void aConsumerThatLosesItsGrantIsTold() throws Exception {
        Path file = Files.copy(USERS, folder.resolve("postino.toml"));
        broker.restartWith(file, "tcp");
        Connection connection = logIn("consumer");
        BlockingQueue<JMSException> told = new LinkedBlockingQueue<>();
        connection.setExceptionListener(told::add);
        session(connection).createConsumer(ORDERS);
        Files.writeString(file, Files.readString(file).replace("roles = [\"consume\"]", "roles = []"));
        Await.eventually(() -> assertThat(told).anyMatch(it -> it.getMessage().contains("consume on queue://shop.orders")));
    }

    @Test
    void aUserWithAFixedClientIdResumesADurableSubscriptionOverTls() throws Exception {
        Path keys = makeCertificate();
        Path file = Files.writeString(folder.resolve("postino.toml"), Files.readString(USERS).replace("[user.subscriber]", """
                [tls]
                certificate = "broker.pem"
                key = "broker.key"

                [user.subscriber]
                client_id = "till-7"
                subscriptions = [{ name = "news", topic = "shop.news" }]
                """));
        broker.restartWith(file, "ssl");
        assertThat(broker.url()).startsWith("ssl://");
        ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(broker.url());
        factory.setTrustStore(keys.toString());
        factory.setTrustStorePassword(STORE_PASSWORD);

        Connection till = logIn(factory, "subscriber", "till-7");
        Session session = session(till);
        assertThatThrownBy(() -> session.createDurableSubscriber(NEWS, "other")).isInstanceOf(JMSSecurityException.class);
        session.createDurableSubscriber(NEWS, "news");
        till.close();
        produce(session(logIn(factory, "sender", null)), NEWS, "while", "away");
        broker.killAndRestart();

        assertThatThrownBy(() -> logIn(factory, "subscriber", "till-8")).isInstanceOf(JMSSecurityException.class);
        assertThatThrownBy(() -> logIn(factory, "root", "till-7")).isInstanceOf(JMSSecurityException.class);
        MessageConsumer resumed = session(logIn(factory, "subscriber", "till-7")).createDurableSubscriber(NEWS, "news");
        expect(resumed, "while", "away");
    }

    /** Writes the broker's PEM files, and returns a key store that trusts them. */
    private Path makeCertificate() throws Exception {
        Path keys = folder.resolve("keys.p12");
        Process keytool = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                        "-genkeypair", "-alias", "broker", "-keyalg", "RSA", "-keysize", "2048", "-dname", "CN=broker",
                        "-ext", "san=ip:127.0.0.1", "-keystore", keys.toString(), "-storepass", STORE_PASSWORD)
                .start();
        assertThat(keytool.waitFor()).isZero();
        KeyStore store = KeyStore.getInstance(keys.toFile(), STORE_PASSWORD.toCharArray());
        writePem("broker.pem", "CERTIFICATE", store.getCertificate("broker").getEncoded());
        writePem("broker.key", "PRIVATE KEY", store.getKey("broker", STORE_PASSWORD.toCharArray()).getEncoded());
        return keys;
    }

    private void writePem(String file, String kind, byte[] content) throws Exception {
        String text = Base64.getMimeEncoder().encodeToString(content);
        Files.writeString(folder.resolve(file), "-----BEGIN %s-----\n%s\n-----END %1$s-----\n".formatted(kind, text));
    }
}
