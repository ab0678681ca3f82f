package postino.examples;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.Enumeration;
import java.util.Set;
import java.util.TreeSet;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Prints the connection's metadata and all that waits in a queue, and consumes none of it. */
public final class Spy {
    public static void main(String[] args) throws JMSException {
        String url = args.length > 0 ? args[0] : "tcp://localhost:61616";
        String queue = args.length > 1 ? args[1] : "ActiveMQ.DLQ";

        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        try {
            connection.start();
            describe(connection.getMetaData());

            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Enumeration<?> messages = session.createBrowser(session.createQueue(queue)).getEnumeration();
            int count = 0;
            while (messages.hasMoreElements()) {
                System.out.println("Message " + ++count);
                describe((Message) messages.nextElement());
            }
            System.out.println("Messages in " + queue + ": " + count);
        } finally {
            connection.close();
        }
    }

    private static void describe(ConnectionMetaData client) throws JMSException {
        System.out.println("Connection");
        show("JMS version", client.getJMSVersion());
        show("provider", client.getJMSProviderName() + " " + client.getProviderVersion());
        show("JMSX properties", sorted(client.getJMSXPropertyNames()));
    }

    private static void describe(Message message) throws JMSException {
        show("JMSMessageID", message.getJMSMessageID());
        show("JMSDestination", message.getJMSDestination());
        show("JMSDeliveryMode", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT ? "persistent" : "non-persistent");
        show("JMSPriority", message.getJMSPriority());
        show("JMSTimestamp", message.getJMSTimestamp());
        show("JMSExpiration", message.getJMSExpiration());
        show("JMSRedelivered", message.getJMSRedelivered());
        show("JMSCorrelationID", message.getJMSCorrelationID());
        show("JMSReplyTo", message.getJMSReplyTo());
        show("JMSType", message.getJMSType());
        for (String property : sorted(message.getPropertyNames())) {
            show(property, message.getObjectProperty(property));
        }
        show("body", message instanceof TextMessage text ? text.getText() : "(not text)");
    }

    private static Set<String> sorted(Enumeration<?> names) {
        Set<String> sorted = new TreeSet<>();
        names.asIterator().forEachRemaining(name -> sorted.add(name.toString()));
        return sorted;
    }

    private static void show(String label, Object value) {
        System.out.printf("  %-24s %s%n", label, value);
    }
}
