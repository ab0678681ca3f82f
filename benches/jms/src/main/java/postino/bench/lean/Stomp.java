package postino.bench.lean;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.nio.ByteBuffer;

/** The lean client's STOMP 1.2: a queue, with receipts for persistent sends and cumulative acknowledgements. */
final class Stomp extends Wire {
    private static final byte[] MESSAGE = ascii("MESSAGE\n");
    private static final byte[] RECEIPT = ascii("RECEIPT\n");
    private static final byte[] CONNECTED = ascii("CONNECTED\n");
    private static final byte[] CONTENT_LENGTH = ascii("content-length:");
    private static final byte[] ACK = ascii("ack:");

    private int consumer;
    private byte[] sendHead;
    private long receipts;

    // What the last scan found in a frame's headers.
    private int bodyBytes;
    private int ackStart;

    Stomp(LeanClient client) throws IOException {
        super(client);
    }

    @Override
    void open(String clientId) {
        write(ascii("CONNECT\naccept-version:1.2\nhost:localhost\nclient-id:" + clientId + "\n\n\0"));
        unconfirmed++;
    }

    @Override
    void subscribe(int consumer) {
        this.consumer = consumer;
        // Artemis counts its window in bytes, and would otherwise allow only 10 KiB.
        write(ascii("SUBSCRIBE\nid:0\nack:client\ndestination:/queue/%s\nactivemq.prefetchSize:%d\nconsumer-window-size:%d\n"
                .formatted(trial.name, PREFETCH, PREFETCH * (flow.bodyBytes() + HEADER_BYTES))));
        write(ascii(receipt() + "\n\0"));
    }

    @Override
    void startProducing() {
        sendHead = ascii("SEND\ndestination:/queue/%s\npersistent:%b\ncontent-length:%d\n"
                .formatted(trial.name, flow.sending().persistent(), flow.bodyBytes()));
    }

    @Override
    void sendUnit(int number) {
        ByteBuffer out = out(flow.bodyBytes() + HEADER_BYTES).put(sendHead);
        if (flow.sending().persistent()) {
            out.put(ascii(receipt()));
        }
        ledger.putBody(out.put((byte) '\n'), number);
        out.put((byte) 0);
    }

    @Override
    void sayGoodbye() {
        write(ascii("DISCONNECT\n" + receipt() + "\n\0"));
    }

    private String receipt() {
        unconfirmed++;
        return "receipt:" + ++receipts + "\n";
    }

    @Override
    protected void parse() throws IOException {
        int lastAck = -1;
        while (in.hasRemaining()) {
            int start = in.position();
            if (in.get(start) == '\n') {
                in.get();
                continue;
            }
            int body = scanHeaders(start);
            if (body < 0 || body + bodyBytes >= in.limit()) {
                break;
            }
            if (startsWith(start, MESSAGE)) {
                deliver(consumer, in.getInt(body), bodyBytes);
                lastAck = ackStart;
            } else if (startsWith(start, RECEIPT) || startsWith(start, CONNECTED)) {
                unconfirmed--;
            } else {
                throw new IOException("the broker sent " + text(start, body));
            }
            in.position(body + bodyBytes + 1);
        }
        if (lastAck >= 0) {
            write(ascii("ACK\nid:" + text(lastAck, endOfLine(lastAck)) + "\n\n\0"));
        }
    }

    /** Returns where the body starts, or -1 if the headers are not all in. */
    private int scanHeaders(int start) {
        bodyBytes = 0;
        for (int line = start, end; (end = endOfLine(line)) >= 0; line = end + 1) {
            if (end == line) {
                return end + 1;
            } else if (startsWith(line, ACK)) {
                ackStart = line + ACK.length;
            } else if (startsWith(line, CONTENT_LENGTH)) {
                bodyBytes = Integer.parseInt(text(line + CONTENT_LENGTH.length, end));
            }
        }
        return -1;
    }

    private int endOfLine(int from) {
        for (int at = from; at < in.limit(); at++) {
            if (in.get(at) == '\n') {
                return at;
            }
        }
        return -1;
    }

    /** Only for a line that is all in, whose end stops the comparison. */
    private boolean startsWith(int at, byte[] prefix) {
        for (int i = 0; i < prefix.length; i++) {
            if (in.get(at + i) != prefix[i]) {
                return false;
            }
        }
        return true;
    }

    private String text(int from, int to) {
        var bytes = new byte[to - from];
        in.get(from, bytes);
        return new String(bytes, US_ASCII);
    }

    private static byte[] ascii(String text) {
        return text.getBytes(US_ASCII);
    }
}
