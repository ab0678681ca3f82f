package postino;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.deliveries;

import jakarta.jms.Message;
import jakarta.jms.Session;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.junit.jupiter.api.Test;
import postino.examples.Lab;
import postino.examples.Spy;
import postino.examples.TeamChat;
import postino.examples.Weather;
import postino.support.Await;
import postino.support.Client;
import postino.support.JmsTest;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

/** Runs the programs in {@code examples/java} and checks what they print. */
@OpenWireOnly("the examples, which make its connection factory")
class StoriesTest extends JmsTest {
    private static final List<String> CHAT = List.of(
            "rival fan says: Come on, blues!",
            "loyal fan says: Come on, reds!",
            "casual fan hears: Come on, reds!",
            "casual fan says: What a save!",
            "loyal fan hears: What a save!",
            "-- the fans go for a drink",
            "reporter says: Goal for the reds!",
            "-- the fans are back",
            "reporter says: Full time.",
            "loyal fan hears: Goal for the reds!",
            "loyal fan hears: Full time.",
            "casual fan hears: Full time.");

    /** The printed lines, with their padding removed. */
    private static List<String> outputOf(Await.Check program) throws Exception {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        PrintStream console = System.out;
        System.setOut(new PrintStream(output, true, StandardCharsets.UTF_8));
        try {
            program.run();
        } finally {
            System.setOut(console);
        }
        return output.toString(StandardCharsets.UTF_8).lines().map(line -> line.strip().replaceAll(" +", " ")).toList();
    }

    @Test
    void teamChatCanBeRunAgain() throws Exception {
        for (int run = 0; run < 2; run++) {
            assertThat(outputOf(() -> TeamChat.main(new String[] {broker.url()}))).isEqualTo(CHAT);
        }
    }

    @Test
    @OwnBroker
    void theDurableFanMissesNothingAcrossARestart() throws Exception {
        TeamChat chat = new TeamChat(broker.url());
        assertThat(outputOf(() -> {
            chat.firstHalf();
            broker.restart();
            chat.secondHalf();
        })).isEqualTo(CHAT);
    }

    @Test
    void theSpySeesEverythingAndConsumesNothing() throws Exception {
        Session session = session(connect());
        Message secret = session.createTextMessage("the plans");
        secret.setJMSCorrelationID("case 7");
        secret.setJMSType("dossier");
        secret.setJMSReplyTo(Client.queue("drop"));
        secret.setBooleanProperty("classified", true);
        session.createProducer(queue).send(secret, PERSISTENT, 8, 600_000);
        send(queue, "42");

        List<String> output = outputOf(() -> Spy.main(new String[] {broker.url(), name}));
        assertThat(output).anyMatch(line -> line.matches("provider ActiveMQ [56]\\..*")).containsSubsequence(
                "Connection",
                "Message 1",
                "JMSMessageID " + secret.getJMSMessageID(),
                "JMSDestination queue://" + name,
                "JMSDeliveryMode persistent",
                "JMSPriority 8",
                "JMSTimestamp " + secret.getJMSTimestamp(),
                "JMSExpiration " + secret.getJMSExpiration(),
                "JMSRedelivered false",
                "JMSCorrelationID case 7",
                "JMSReplyTo queue://drop",
                "JMSType dossier",
                "classified true",
                "body the plans",
                "Message 2",
                "n 42",
                "Messages in " + name + ": 2");
        assertThat(deliveries(drain(queue))).containsExactly("the plans x1", "42 x1");
    }

    @Test
    @OwnBroker
    void theLabsExperimentsComeOutAsPredicted() throws Exception {
        List<String> output = outputOf(() -> Lab.main(new String[] {broker.url(), broker.adminUrl()}));

        // The client may let a later message slip in between two attempts.
        assertThat(output.get(1).split(" ")).containsExactlyInAnyOrder(
                "arrived: 2 4 4* 4* 4* 4* 4* 4* 6 8 8* 8* 8* 8* 8* 8* 10".split(" "));
        assertThat(output.subList(2, output.size() - 1)).containsExactly(
                "dead letters: 4 8",
                "left in the queue: 1 3 5 7 9",
                "A consumer never commits",
                "received: 1 2 3 4 5 6 7 8 9 10",
                "left in the queue: 1* 2* 3* 4* 5* 6* 7* 8* 9* 10*",
                "A consumer commits five, rolls five back, and commits them",
                "commits: 1 2 3 4 5",
                "rolls back: 6 7 8 9 10",
                "commits: 6* 7* 8* 9* 10*",
                "left in the queue: nothing",
                "A producer commits only its first five",
                "delivered: 1 2 3 4 5",
                "left in the queue: nothing",
                "A topic has no subscriber");
        assertThat(output.get(output.size() - 1)).containsPattern("\"enqueued\": ?10\\b").containsPattern("\"dequeued\": ?0\\b");
        assertThat(outputOf(() -> Spy.main(new String[] {broker.url()}))).endsWith("Messages in ActiveMQ.DLQ: 2");
    }

    @Test
    void noWeatherFlowsBeforeStart() throws Exception {
        assertThat(outputOf(() -> Weather.main(new String[] {broker.url()}))).containsExactly(
                "the harbour has reported",
                "the summit has reported",
                "before start(): nothing",
                "after start(): 18.5 C at the harbour",
                "after start(): -3.0 C at the summit");
    }
}
