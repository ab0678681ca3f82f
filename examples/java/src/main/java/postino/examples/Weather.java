package postino.examples;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.Properties;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;

/** A station reports to a display. Both find the broker through JNDI, so no provider's class is imported. */
public final class Weather {
    public static void main(String[] args) throws JMSException, NamingException {
        // An application would keep these in a jndi.properties file.
        Properties settings = new Properties();
        settings.put(Context.INITIAL_CONTEXT_FACTORY, "org.apache.activemq.jndi.ActiveMQInitialContextFactory");
        settings.put(Context.PROVIDER_URL, args.length > 0 ? args[0] : "tcp://localhost:61616");
        settings.put("topic.Weather", "weather.reports");

        Context jndi = new InitialContext(settings);
        ConnectionFactory factory = (ConnectionFactory) jndi.lookup("ConnectionFactory");
        Topic weather = (Topic) jndi.lookup("Weather");

        Connection display = factory.createConnection();
        try {
            MessageConsumer reports = display.createSession(false, Session.AUTO_ACKNOWLEDGE).createConsumer(weather);
            report(factory, weather, "harbour", 18.5);
            report(factory, weather, "summit", -3.0);

            show("before start()", reports.receive(300));
            display.start();
            show("after start()", reports.receive(10_000));
            show("after start()", reports.receive(10_000));
        } finally {
            display.close();
        }
    }

    /** Sending needs no start(). */
    private static void report(ConnectionFactory factory, Topic weather, String place, double celsius)
            throws JMSException {
        Connection station = factory.createConnection();
        try {
            Session session = station.createSession(false, Session.AUTO_ACKNOWLEDGE);
            MapMessage report = session.createMapMessage();
            report.setString("place", place);
            report.setDouble("celsius", celsius);
            session.createProducer(weather).send(report);
            System.out.println("the " + place + " has reported");
        } finally {
            station.close();
        }
    }

    private static void show(String when, Message message) throws JMSException {
        if (message instanceof MapMessage report) {
            System.out.println(when + ": " + report.getDouble("celsius") + " C at the " + report.getString("place"));
        } else {
            System.out.println(when + ": nothing");
        }
    }
}
