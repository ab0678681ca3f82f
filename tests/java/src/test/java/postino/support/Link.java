package postino.support;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;

/** A loopback relay to the broker that a test can break in several ways. Later connections are whole again. */
public final class Link implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 16, InetAddress.getByName("127.0.0.1"));
    private final List<Wire> wires = new CopyOnWriteArrayList<>();
    private final AtomicLong requestBytesLeft = new AtomicLong(Long.MAX_VALUE);
    private volatile boolean hasLostBytes;

    /** One client's connection. */
    private static final class Wire {
        final Socket client;
        final Socket broker = new Socket();
        volatile boolean passesRequests = true;
        volatile boolean passesReplies = true;

        Wire(Socket client) {
            this.client = client;
        }
    }

    public Link(Broker broker) throws IOException {
        inBackground(() -> accept(URI.create(broker.url())));
    }

    public String url() {
        return "tcp://127.0.0.1:" + listener.getLocalPort();
    }

    /** Closes the present connections, as the death of the client's process would. */
    public void cut() {
        for (Wire wire : List.copyOf(wires)) {
            drop(wire.client);
            drop(wire.broker);
        }
    }

    /** Passes on nothing more, not even a close, as a pulled cable would. */
    public void silence() {
        loseReplies();
        wires.forEach(wire -> wire.passesRequests = false);
    }

    /** The broker still hears the client, but the client hears nothing more. */
    public void loseReplies() {
        wires.forEach(wire -> wire.passesReplies = false);
    }

    /** Loses replies once clients have sent this many more bytes. */
    public void loseRepliesAfter(long requestBytes) {
        requestBytesLeft.set(requestBytes);
    }

    public boolean hasLostBytes() {
        return hasLostBytes;
    }

    /** Closes only the client's side, so that to the broker the connection still looks alive. */
    public void cutBehindTheBrokersBack() {
        silence();
        wires.forEach(wire -> drop(wire.client));
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cut();
    }

    private void accept(URI broker) {
        try {
            while (true) {
                Wire wire = new Wire(listener.accept());
                wires.add(wire);
                inBackground(() -> join(wire, broker));
            }
        } catch (IOException closed) {
            cut();
        }
    }

    private void join(Wire wire, URI broker) {
        try {
            wire.broker.connect(new InetSocketAddress(broker.getHost(), broker.getPort()));
        } catch (IOException down) {
            drop(wire.client);
            return;
        }
        inBackground(() -> relay(wire.broker, wire.client, () -> wire.passesReplies, length -> {}));
        relay(wire.client, wire.broker, () -> wire.passesRequests, length -> {
            if (requestBytesLeft.addAndGet(-length) < 0) {
                loseReplies();
            }
        });
    }

    private void relay(Socket from, Socket to, BooleanSupplier passes, IntConsumer count) {
        byte[] buffer = new byte[64 * 1024];
        try {
            to.setTcpNoDelay(true);
            for (int length; (length = from.getInputStream().read(buffer)) >= 0; ) {
                count.accept(length);
                if (passes.getAsBoolean()) {
                    to.getOutputStream().write(buffer, 0, length);
                } else {
                    hasLostBytes = true;
                }
            }
        } catch (IOException reset) {
            // The same as the end of the stream.
        }
        if (passes.getAsBoolean()) {
            drop(to);
        }
    }

    private static void drop(Socket socket) {
        try {
            socket.close();
        } catch (IOException alreadyGone) {
            // Gone is what was wanted.
        }
    }

    private static void inBackground(Runnable work) {
        Thread thread = new Thread(work, "link");
        thread.setDaemon(true);
        thread.start();
    }
}
