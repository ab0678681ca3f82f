package postino.support;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.activemq.command.ActiveMQMessage;

/** Sending, receiving and reading, in few words. */
public final class Messages {
    /** The texts "from" up to but not including "to". */
    public static String[] numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toArray(String[]::new);
    }

    /** Sends persistent texts; one that is a number also carries it in the int property {@code n}. */
    public static void produce(Session session, Destination destination, String... texts) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        for (String text : texts) {
            Message message = session.createTextMessage(text);
            if (text.matches("\\d{1,9}")) {
                message.setIntProperty("n", Integer.parseInt(text));
            }
            producer.send(message);
        }
        producer.close();
    }

    /** Sends one persistent text with these properties, which the client is given no chance to check. */
    public static Message produceWith(Session session, Destination destination, String text, Map<String, ?> properties)
            throws JMSException {
        Message message = session.createTextMessage(text);
        for (var property : properties.entrySet()) {
            try {
                if (message instanceof ActiveMQMessage own) {
                    own.setProperty(property.getKey(), property.getValue());
                } else {
                    message.setObjectProperty(property.getKey(), property.getValue());
                }
            } catch (IOException failure) {
                throw new IllegalStateException(failure);
            }
        }
        session.createProducer(destination).send(message);
        return message;
    }

    /** Where a copied or dead-lettered message was first sent. */
    public static Destination origin(Message message) {
        return message instanceof ActiveMQMessage own ? own.getOriginalDestination() : Qpid.origin(message);
    }

    public static Message next(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Await.PATIENCE_MS);
        assertThat(message).as("a message within %d ms", Await.PATIENCE_MS).isNotNull();
        return message;
    }

    public static List<Message> take(MessageConsumer consumer, int count) throws JMSException {
        List<Message> messages = new ArrayList<>();
        while (messages.size() < count) {
            Message message = consumer.receive(Await.PATIENCE_MS);
            assertThat(message).as("message %d of %d", messages.size() + 1, count).isNotNull();
            messages.add(message);
        }
        return messages;
    }

    /** All that comes before the text "end". */
    public static List<Message> untilEnd(MessageConsumer consumer) throws JMSException {
        List<Message> messages = new ArrayList<>();
        for (Message message; !text(message = next(consumer)).equals("end"); ) {
            messages.add(message);
        }
        return messages;
    }

    /** Asserts that exactly these texts come next, in order. */
    public static List<Message> expect(MessageConsumer consumer, String... texts) throws JMSException {
        List<Message> messages = new ArrayList<>();
        for (String text : texts) {
            Message message = consumer.receive(Await.PATIENCE_MS);
            assertThat(message == null ? null : text(message))
                    .as("message %d of %d", messages.size() + 1, texts.length)
                    .isEqualTo(text);
            messages.add(message);
        }
        return messages;
    }

    /** Reads the browser to its end and closes it. */
    public static List<Message> all(QueueBrowser browser) throws JMSException {
        List<Message> messages = new ArrayList<>();
        for (Enumeration<?> rest = browser.getEnumeration(); rest.hasMoreElements(); ) {
            Message message = (Message) rest.nextElement();
            if (message != null) {
                messages.add(message);
            }
        }
        browser.close();
        return messages;
    }

    public static String text(Message message) {
        try {
            return ((TextMessage) message).getText();
        } catch (JMSException failure) {
            throw new IllegalStateException(failure);
        }
    }

    public static List<String> texts(List<Message> messages) {
        return messages.stream().map(Messages::text).toList();
    }

    /** The text with its JMSXDeliveryCount, as in "parcel x2", having checked that the flag agrees. */
    public static String delivery(Message message) {
        try {
            int count = message.getIntProperty("JMSXDeliveryCount");
            assertThat(message.getJMSRedelivered()).as("JMSRedelivered at delivery %d", count).isEqualTo(count > 1);
            return text(message) + " x" + count;
        } catch (JMSException failure) {
            throw new IllegalStateException(failure);
        }
    }

    public static List<String> deliveries(List<Message> messages) {
        return messages.stream().map(Messages::delivery).toList();
    }

    private Messages() {}
}
