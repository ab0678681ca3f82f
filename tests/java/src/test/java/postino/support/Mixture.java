package postino.support;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Messages of every kind, and all that an application can see of one. */
public final class Mixture {
    private static final long DAY = 86_400_000;

    /** Sends the message of this number, and returns it as it went out. */
    public static Message send(Session session, MessageProducer producer, Destination to, int n) throws JMSException {
        Message message = body(session, n);
        message.setIntProperty("n", n);
        message.setStringProperty("city", "Forlì");
        message.setDoubleProperty("third", n / 3.0);
        message.setBooleanProperty("even", n % 2 == 0);
        if (n % 5 == 0) {
            message.setJMSCorrelationID("c" + n);
            message.setJMSType("order");
            message.setJMSReplyTo(Client.topic("replies"));
        }
        if (n % 11 == 0) {
            message.setStringProperty("JMSXGroupID", "g" + n % 13);
            message.setIntProperty("JMSXGroupSeq", n + 2);
        }
        int mode = n % 17 == 0 ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT;
        producer.send(to, message, mode, n % 10, n % 3 == 0 ? DAY : 0);
        return message;
    }

    private static Message body(Session session, int n) throws JMSException {
        String text = ("caffè " + n).repeat(n % 1999 == 0 ? 150_000 : 1 + n % 97);
        switch (n % 7) {
            case 0:
                return session.createMessage();
            case 1:
                BytesMessage bytes = session.createBytesMessage();
                bytes.writeBytes(text.getBytes());
                return bytes;
            case 2:
                MapMessage map = session.createMapMessage();
                map.setString("text", text);
                map.setLong("n", n);
                return map;
            case 3:
                return session.createObjectMessage(new ArrayList<>(List.of(text, n)));
            case 4:
                StreamMessage stream = session.createStreamMessage();
                stream.writeString(text);
                stream.writeInt(n);
                return stream;
            default:
                return session.createTextMessage(text);
        }
    }

    /** Leaves out the count of deliveries, which a kill raises. */
    public static String describe(Message message) throws JMSException {
        Map<String, String> properties = new TreeMap<>();
        for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
            Object value = message.getObjectProperty((String) name);
            properties.put((String) name, value.getClass().getSimpleName() + " " + value);
        }
        properties.remove("JMSXDeliveryCount");
        return Arrays.asList(
                        message.getJMSMessageID(), message.getJMSDestination(), message.getJMSDeliveryMode(),
                        message.getJMSPriority(), message.getJMSTimestamp(), message.getJMSExpiration(),
                        message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo(),
                        message.getStringProperty("JMSXGroupID"), message.getIntProperty("JMSXGroupSeq"), properties,
                        message.getClass().getSimpleName(), content(message).hashCode())
                .toString();
    }

    private static Object content(Message message) throws JMSException {
        if (message instanceof BytesMessage bytes) {
            bytes.reset();
            byte[] all = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(all);
            return Arrays.hashCode(all);
        } else if (message instanceof MapMessage map) {
            return List.of(map.getString("text"), map.getLong("n"));
        } else if (message instanceof ObjectMessage object) {
            return object.getObject();
        } else if (message instanceof StreamMessage stream) {
            stream.reset();
            return List.of(stream.readString(), stream.readInt());
        }
        return message instanceof TextMessage text ? text.getText() : "";
    }

    private Mixture() {}
}
