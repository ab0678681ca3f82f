package postino.bench.lean;

import java.io.IOException;
import java.nio.channels.SocketChannel;
import postino.bench.trial.Ledger;
import postino.bench.trial.Trial;
import postino.bench.wire.Link;
import postino.bench.workload.Flow;

/** One of the lean client's connections: either a producer, or some consumers. */
abstract class Wire extends Link {
    /** Messages that a consumer of a queue may hold unacknowledged, as with ActiveMQ's client. */
    static final int PREFETCH = 1000;
    /** More than any frame takes, beside a body. */
    static final int HEADER_BYTES = 1024;

    final Trial trial;
    final Flow flow;
    final Ledger ledger;
    /** Requests, and units of work, that the broker has yet to confirm. */
    int unconfirmed;

    Wire(LeanClient client) throws IOException {
        super(SocketChannel.open(client.trial.server.address(client.trial.protocol)), client.selector);
        trial = client.trial;
        flow = client.flow;
        ledger = client.ledger;
    }

    // Each of these only writes. It is done when nothing is unconfirmed.

    abstract void open(String clientId) throws IOException;

    abstract void subscribe(int consumer) throws IOException;

    abstract void startProducing() throws IOException;

    /** Sends one unit, numbered from {@code first}. */
    abstract void sendUnit(int first);

    abstract void sayGoodbye() throws IOException;

    /** Whether the protocol's own flow control allows a send. */
    boolean hasCredit() {
        return true;
    }

    void deliver(int consumer, int number, int bodyBytes) {
        ledger.checkLength(bodyBytes);
        flow.deliver(ledger, number, consumer);
    }
}
