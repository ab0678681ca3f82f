package postino.activemq;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.stream.Stream;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.Destination;
import org.apache.activemq.broker.region.DestinationStatistics;
import org.apache.activemq.broker.region.DurableTopicSubscription;
import org.apache.activemq.broker.region.RegionBroker;
import org.apache.activemq.broker.region.Subscription;
import org.apache.activemq.command.ActiveMQDestination;

/** ActiveMQ's statistics, restated in the terms of postino's {@code /api/destinations}. */
final class Destinations {
    static String json(BrokerService broker) {
        ArrayNode rows = JsonNodeFactory.instance.arrayNode();
        for (Destination destination : all((RegionBroker) broker.getRegionBroker())) {
            ActiveMQDestination name = destination.getActiveMQDestination();
            ObjectNode row = rows.addObject()
                    .put("kind", (name.isTemporary() ? "temp-" : "") + (name.isQueue() ? "queue" : "topic"))
                    .put("name", name.getPhysicalName());
            if (name.isQueue()) {
                describeQueue(destination.getDestinationStatistics(), row);
            } else {
                describeTopic(destination, row);
            }
        }
        return rows.toString();
    }

    private static List<Destination> all(RegionBroker regions) {
        return Stream.of(regions.getQueueRegion(), regions.getTopicRegion(),
                        regions.getTempQueueRegion(), regions.getTempTopicRegion())
                .flatMap(region -> region.getDestinationMap().values().stream())
                .toList();
    }

    /** ActiveMQ counts expired messages as dequeued, and recovered ones not as enqueued. */
    private static void describeQueue(DestinationStatistics queue, ObjectNode row) {
        long held = queue.getMessages().getCount();
        long gone = queue.getDequeues().getCount();
        long expired = queue.getExpired().getCount();
        long inFlight = queue.getInflight().getCount();
        row.put("enqueued", held + gone)
                .put("dequeued", gone - expired)
                .put("waiting", held - inFlight)
                .put("in_flight", inFlight)
                .put("expired", expired)
                .put("consumers", queue.getConsumers().getCount());
    }

    private static void describeTopic(Destination topic, ObjectNode row) {
        List<Subscription> all = topic.getConsumers();
        row.put("enqueued", topic.getDestinationStatistics().getEnqueues().getCount())
                .put("dequeued", all.stream().mapToLong(Subscription::getDequeueCounter).sum())
                .put("waiting", all.stream().mapToLong(Subscription::getPendingQueueSize).sum())
                .put("in_flight", all.stream().mapToLong(Subscription::getDispatchedQueueSize).sum())
                .put("expired", topic.getDestinationStatistics().getExpired().getCount())
                .put("consumers", all.stream().filter(Destinations::isActive).count());
    }

    private static boolean isActive(Subscription subscription) {
        return !(subscription instanceof DurableTopicSubscription durable) || durable.isActive();
    }
}
