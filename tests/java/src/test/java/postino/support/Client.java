package postino.support;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import jakarta.jms.XAConnection;
import java.util.List;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** What plain JMS leaves to the provider: factories, destination objects and URL options. */
public final class Client {
    /** Whether this run goes through Qpid JMS and AMQP, and not through ActiveMQ's client and OpenWire. */
    public static final boolean IS_QPID = Boolean.getBoolean("qpid");

    public static final int INDIVIDUAL_ACKNOWLEDGE = IS_QPID ? 101 : org.apache.activemq.ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE;
    public static final Queue DEAD_LETTERS = queue("ActiveMQ.DLQ");
    /** Makes even non-persistent and transacted sends wait for the broker's answer. */
    public static final String SYNC_SENDS = "jms.alwaysSyncSend=true";
    /** Without advisories the client cannot refuse a send to a deleted destination, so the broker has to. */
    public static final String NO_ADVISORIES = "jms.watchTopicAdvisories=false";

    private static final String QUICK_RETRIES =
            "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    public static ConnectionFactory factory(String url, String... options) {
        if (IS_QPID) {
            return Qpid.factory(url, options);
        }
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(withOptions(url, options));
        factory.setTrustedPackages(List.of("java.lang", "java.util"));
        return factory;
    }

    public static XAConnection xaConnection(String url, String... options) throws JMSException {
        return new ActiveMQXAConnectionFactory(withOptions(url, options)).createXAConnection();
    }

    private static String withOptions(String url, String... options) {
        String query = options.length == 0 ? QUICK_RETRIES : QUICK_RETRIES + "&" + String.join("&", options);
        return url + (url.contains("?") ? "&" : "?") + query;
    }

    public static String failover(String url) {
        return IS_QPID ? Qpid.failover(url) : "failover:(" + url + ")?maxReconnectDelay=50";
    }

    public static String prefetch(int messages) {
        return "jms.prefetchPolicy.all=" + messages;
    }

    public static Queue queue(String name) {
        return IS_QPID ? Qpid.make("JmsQueue", name) : new ActiveMQQueue(name);
    }

    public static Topic topic(String name) {
        return IS_QPID ? Qpid.make("JmsTopic", name) : new ActiveMQTopic(name);
    }

    /** The same queue, in an object that cannot know that it has been deleted. */
    public static Queue unaware(TemporaryQueue queue) throws JMSException {
        return IS_QPID ? Qpid.make("JmsTemporaryQueue", queue.getQueueName()) : queue;
    }

    private Client() {}
}
