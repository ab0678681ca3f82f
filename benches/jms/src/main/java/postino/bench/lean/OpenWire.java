package postino.bench.lean;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.apache.activemq.command.CommandTypes.*;
import static postino.bench.wire.Loose.*;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.BaseCommand;
import org.apache.activemq.command.ConnectionError;
import org.apache.activemq.command.ConnectionId;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.ExceptionResponse;
import org.apache.activemq.command.MessageAck;
import org.apache.activemq.command.ProducerInfo;
import org.apache.activemq.command.SessionInfo;
import org.apache.activemq.command.TransactionInfo;
import org.apache.activemq.util.MarshallingSupport;
import postino.bench.workload.Route;
import postino.bench.workload.Sending;

/** The lean client's OpenWire, which can play every flow. */
final class OpenWire extends Wire {
    private static final byte ABSENT = 0;
    private static final byte PRESENT = 1;
    private static final byte[] NOTHING = {ABSENT};
    private static final byte PRIORITY = 4;
    /** A message's fields after its properties, all unset. */
    private static final byte[] UNSET_TAIL = new byte[37];

    private final ConnectionInfo connection = new ConnectionInfo(new ConnectionId("ID:" + UUID.randomUUID() + ":1"));
    private final SessionInfo session = new SessionInfo(connection, 1);
    private final byte[] connectionId = field(connection.getConnectionId());
    private final Route route = flow.route();
    private final List<Subscription> subscriptions = new ArrayList<>();
    private final List<Subscription> unacknowledged = new ArrayList<>();
    private final Set<Integer> awaited = new HashSet<>();
    private int commands;
    private long transactions;
    private byte[] transaction = NOTHING;

    private byte[] producerId;
    private long sequence;
    // Fields, by the message's number modulo the length.
    private byte[][] targets;
    private byte[][] groups = {NOTHING};
    private byte[][] properties = {NOTHING};

    /** A consumer, and the range of messages that it has yet to acknowledge. */
    private static final class Subscription {
        int consumer;
        byte[] id;
        int count;
        final ByteBuffer destination = ByteBuffer.allocate(256);
        final ByteBuffer first = ByteBuffer.allocate(256);
        final ByteBuffer last = ByteBuffer.allocate(256);
    }

    OpenWire(LeanClient client) throws IOException {
        super(client);
    }

    @Override
    void open(String clientId) throws IOException {
        write(greeting());
        connection.setClientId(clientId);
        request(connection);
        request(session);
    }

    @Override
    void subscribe(int consumer) throws IOException {
        var info = new ConsumerInfo(session, subscriptions.size());
        info.setDestination(destination(route.source(trial.name, consumer)));
        info.setSelector(route.selector(consumer));
        info.setSubscriptionName(route.durable() ? "bench-" + consumer : null);
        info.setPrefetchSize(route.onTopic() && !route.durable() ? Short.MAX_VALUE : PREFETCH);
        info.setDispatchAsync(true);
        var subscription = new Subscription();
        subscription.consumer = consumer;
        subscription.id = field(info.getConsumerId());
        subscriptions.add(subscription);
        request(info);
    }

    @Override
    void startProducing() throws IOException {
        var info = new ProducerInfo(session, 1);
        info.setDestination(route.targets() == 1 ? destination(route.target(trial.name, 0)) : null);
        producerId = field(info.getProducerId());
        targets = encode(route.targets(), target -> field(destination(route.target(trial.name, target))));
        if (Route.GROUP.equals(route.property())) {
            groups = encode(route.keys(), key -> string(Route.label(key)));
        } else if (route.property() != null) {
            properties = encode(route.keys(), key -> map(route.property(), Route.label(key)));
        }
        request(info);
    }

    @Override
    void sendUnit(int first) {
        Sending sending = flow.sending();
        if (sending.inTransactions()) {
            beginTransaction(sending.mode() == Sending.Mode.XA ? xid() : localId());
        }
        for (int i = 0; i < sending.unit(); i++) {
            send(first + i, sending.mode() == Sending.Mode.DURABLE);
        }
        if (sending.mode() == Sending.Mode.XA) {
            step(TransactionInfo.END, false);
            step(TransactionInfo.PREPARE, true);
        } else if (sending.mode() == Sending.Mode.TRANSACTED) {
            step(TransactionInfo.COMMIT_ONE_PHASE, true);
        }
    }

    private void send(int number, boolean confirm) {
        ByteBuffer out = out(flow.bodyBytes() + HEADER_BYTES);
        int start = command(out, ACTIVEMQ_BYTES_MESSAGE, confirm);
        out.put(producerId).put(targets[number % targets.length]).put(transaction).put(ABSENT);
        out.put(PRESENT).put(MESSAGE_ID).put(ABSENT).put(producerId).putLong(++sequence).putLong(0);
        // The original transaction, the group and the place in it, and the correlation id.
        out.put(ABSENT).put(groups[number % groups.length]).putInt(0).put(ABSENT);
        // Then the expiry, the priority, where to reply, the timestamp and the type.
        out.put(flag(flow.sending().persistent())).putLong(0).put(PRIORITY).put(ABSENT).putLong(0).put(ABSENT);
        ledger.putBody(out.put(PRESENT).putInt(flow.bodyBytes()), number);
        out.put(properties[number % properties.length]).put(UNSET_TAIL);
        end(out, start);
    }

    @Override
    void sayGoodbye() throws IOException {
        for (Subscription subscription : subscriptions) {
            acknowledge(subscription);
        }
        request(connection.createRemoveCommand());
    }

    @Override
    protected void parse() throws IOException {
        for (int size; (size = wholeFrame(Integer.BYTES)) > 0; in.position(in.position() + size)) {
            int start = in.position();
            switch (in.get(start + TYPE)) {
                case MESSAGE_DISPATCH -> receive(start + FIELDS);
                case RESPONSE -> answered(start);
                case INTEGER_RESPONSE -> {
                    answered(start);
                    step(TransactionInfo.COMMIT_TWO_PHASE, true);
                }
                case EXCEPTION_RESPONSE -> throw new IOException(((ExceptionResponse) decode(in, start, size)).getException());
                case CONNECTION_ERROR -> throw new IOException(((ConnectionError) decode(in, start, size)).getException());
                default -> {}
            }
        }
        unacknowledged.forEach(this::acknowledge);
        unacknowledged.clear();
    }

    /** Artemis now and then answers a send twice, which the stock client ignores too. */
    private void answered(int start) {
        unconfirmed -= awaited.remove(in.getInt(start + FIELDS)) ? 1 : 0;
    }

    private void receive(int consumerId) {
        int destination = after(in, consumerId);
        Subscription subscription = subscriptions.get((int) in.getLong(destination - Long.BYTES));
        int message = after(in, destination);
        // A nested command has a flag where a frame has its size.
        int id = messageId(in, after(in, message + 1 - Integer.BYTES + FIELDS));
        int body = body(in, id);
        deliver(subscription.consumer, in.getInt(body), in.getInt(body - Integer.BYTES));

        copy(in, id, after(in, id), subscription.last.clear());
        if (subscription.count++ == 0) {
            copy(in, destination, message, subscription.destination.clear());
            copy(in, id, after(in, id), subscription.first.clear());
            if (flow.receivesPerCommit() == 0) {
                unacknowledged.add(subscription);
            }
        }
        if (subscription.count == flow.receivesPerCommit()) {
            acknowledge(subscription);
        }
    }

    private void acknowledge(Subscription subscription) {
        if (subscription.count == 0) {
            return;
        }
        boolean transacted = flow.receivesPerCommit() > 0;
        if (transacted) {
            beginTransaction(localId());
        }
        ByteBuffer out = out(2 * HEADER_BYTES);
        int start = command(out, MESSAGE_ACK, false);
        out.put(subscription.destination.flip()).put(transaction).put(subscription.id).put(MessageAck.STANDARD_ACK_TYPE);
        out.put(subscription.first.flip()).put(subscription.last.flip()).putInt(subscription.count).put(ABSENT);
        end(out, start);
        subscription.count = 0;
        if (transacted) {
            step(TransactionInfo.COMMIT_ONE_PHASE, true);
        }
    }

    private void beginTransaction(byte[] id) {
        transaction = id;
        step(TransactionInfo.BEGIN, false);
    }

    private void step(byte type, boolean confirm) {
        ByteBuffer out = out(HEADER_BYTES);
        int start = command(out, TRANSACTION_INFO, confirm);
        end(out.put(connectionId).put(transaction).put(type), start);
    }

    private byte[] localId() {
        return ByteBuffer.allocate(2 + Long.BYTES + connectionId.length)
                .put(PRESENT).put(ACTIVEMQ_LOCAL_TRANSACTION_ID).putLong(++transactions).put(connectionId).array();
    }

    /** Unique by the connection's id and a count, with an empty qualifier. */
    private byte[] xid() {
        return ByteBuffer.allocate(2 + 2 + 3 * Integer.BYTES + connectionId.length + Long.BYTES)
                .put(PRESENT).put(ACTIVEMQ_XA_TRANSACTION_ID).putInt(1)
                .put(PRESENT).putInt(connectionId.length + Long.BYTES).put(connectionId).putLong(++transactions)
                .put(PRESENT).putInt(0).array();
    }

    private int command(ByteBuffer out, byte type, boolean confirm) {
        return begin(out, type, confirm ? nextRequestId() : ++commands, confirm);
    }

    private int nextRequestId() {
        unconfirmed++;
        awaited.add(++commands);
        return commands;
    }

    private void request(BaseCommand command) throws IOException {
        command.setCommandId(nextRequestId());
        command.setResponseRequired(true);
        write(frame(command));
    }

    private ActiveMQDestination destination(String name) {
        return route.onTopic() ? new ActiveMQTopic(name) : new ActiveMQQueue(name);
    }

    private interface Encoder {
        byte[] encode(int index) throws IOException;
    }

    private static byte[][] encode(int count, Encoder encoder) throws IOException {
        var fields = new byte[count][];
        for (int i = 0; i < count; i++) {
            fields[i] = encoder.encode(i);
        }
        return fields;
    }

    private static byte[] string(String text) {
        return ByteBuffer.allocate(1 + Short.BYTES + text.length())
                .put(PRESENT).putShort((short) text.length()).put(text.getBytes(US_ASCII)).array();
    }

    private static byte[] map(String name, String value) throws IOException {
        var map = new ByteArrayOutputStream();
        MarshallingSupport.marshalPrimitiveMap(Map.of(name, value), new DataOutputStream(map));
        return ByteBuffer.allocate(1 + Integer.BYTES + map.size())
                .put(PRESENT).putInt(map.size()).put(map.toByteArray()).array();
    }
}
