package postino.support;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** {@link Client} for Qpid JMS. It goes by reflection, since the 5.x client's build has no jakarta API. */
final class Qpid {
    /** ActiveMQ's options, and those that do the same here. */
    private static final Map<String, String> OPTIONS = Map.of(
            "jms.alwaysSyncSend", "jms.forceSyncSend",
            "jms.consumerExpiryCheckEnabled", "jms.localMessageExpiry",
            "jms.prefetchPolicy.all", "jms.prefetchPolicy.all",
            "jms.redeliveryPolicy.maximumRedeliveries", "jms.redeliveryPolicy.maxRedeliveries",
            "jms.useAsyncSend", "jms.forceAsyncSend");
    /** These only choose how ActiveMQ's client puts things on the wire. */
    private static final List<String> TUNING = List.of(
            "jms.optimizeAcknowledge",
            "jms.transactedIndividualAck",
            "jms.useCompression",
            "jms.watchTopicAdvisories",
            "wireFormat.tightEncodingEnabled");
    /** Without the client's own checks, a bad selector or an odd name reaches the broker. */
    private static final String DEFAULTS = "jms.validateSelector=false&jms.validatePropertyNames=false";

    static ConnectionFactory factory(String url, String... options) {
        Stream<String> own = Arrays.stream(options)
                .map(option -> option.split("=", 2))
                .filter(option -> !TUNING.contains(option[0]))
                .map(option -> OPTIONS.getOrDefault(option[0], option[0]) + "=" + option[1]);
        String query = Stream.concat(Stream.of(DEFAULTS), own).collect(Collectors.joining("&"));
        return make("JmsConnectionFactory", url.replace("tcp://", "amqp://") + (url.contains("?") ? "&" : "?") + query);
    }

    static String failover(String url) {
        return "failover:(" + url + ")?failover.maxReconnectDelay=50";
    }

    @SuppressWarnings("unchecked")
    static <T> T make(String type, String argument) {
        try {
            return (T) Class.forName("org.apache.qpid.jms." + type).getConstructor(String.class).newInstance(argument);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }

    static Destination origin(Message message) {
        try {
            Object facade = message.getClass().getMethod("getFacade").invoke(message);
            String address = (String) facade.getClass()
                    .getMethod("getTracingAnnotation", String.class)
                    .invoke(facade, "x-opt-original-destination");
            return address == null ? null : make(address.startsWith("topic://") ? "JmsTopic" : "JmsQueue", address.substring(8));
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private Qpid() {}
}
