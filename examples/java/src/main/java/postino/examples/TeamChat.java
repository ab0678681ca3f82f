package postino.examples;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Fans share one topic. Each hears only its own team, and never itself. */
public final class TeamChat {
    private final ConnectionFactory factory;

    public TeamChat(String url) {
        factory = new ActiveMQConnectionFactory(url);
    }

    public static void main(String[] args) throws JMSException {
        TeamChat chat = new TeamChat(args.length > 0 ? args[0] : "tcp://localhost:61616");
        chat.firstHalf();
        // The broker may be restarted here: the story ends the same.
        chat.secondHalf();
    }

    public void firstHalf() throws JMSException {
        try (Fan reporter = new Fan("reporter", "reds", false)) {
            try (Fan loyal = new Fan("loyal fan", "reds", true);
                    Fan casual = new Fan("casual fan", "reds", false);
                    Fan rival = new Fan("rival fan", "blues", false)) {
                rival.say("Come on, blues!");
                loyal.say("Come on, reds!");
                casual.listen();
                casual.say("What a save!");
                loyal.listen();
            }
            System.out.println("-- the fans go for a drink");
            reporter.say("Goal for the reds!");
        }
    }

    public void secondHalf() throws JMSException {
        System.out.println("-- the fans are back");
        try (Fan reporter = new Fan("reporter", "reds", false);
                Fan loyal = new Fan("loyal fan", "reds", true);
                Fan casual = new Fan("casual fan", "reds", false)) {
            reporter.say("Full time.");
            loyal.listen();
            loyal.listen();
            casual.listen();
            loyal.unsubscribe();
        }
    }

    private final class Fan implements AutoCloseable {
        private final String name;
        private final String team;
        private final Connection connection;
        private final Session session;
        private final Topic chat;
        private final MessageConsumer ears;

        Fan(String name, String team, boolean durable) throws JMSException {
            this.name = name;
            this.team = team;
            connection = factory.createConnection();
            connection.setClientID(name);
            session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            chat = session.createTopic("chat");
            String selector = "TEAM = '" + team + "'";
            boolean noLocal = true;
            ears = durable
                    ? session.createDurableSubscriber(chat, "season-ticket", selector, noLocal)
                    : session.createConsumer(chat, selector, noLocal);
            connection.start();
        }

        void say(String words) throws JMSException {
            Message message = session.createTextMessage(words);
            message.setStringProperty("TEAM", team);
            session.createProducer(chat).send(message);
            System.out.println(name + " says: " + words);
        }

        void listen() throws JMSException {
            TextMessage heard = (TextMessage) ears.receive(10_000);
            System.out.println("  " + name + " hears: " + (heard == null ? "nothing" : heard.getText()));
        }

        void unsubscribe() throws JMSException {
            ears.close();
            session.unsubscribe("season-ticket");
        }

        @Override
        public void close() throws JMSException {
            connection.close();
        }
    }
}
