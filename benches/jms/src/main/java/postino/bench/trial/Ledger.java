package postino.bench.trial;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.Random;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Numbers the messages, and checks that each expected copy of each arrives exactly once. */
public final class Ledger {
    private static final int WINDOW_DELIVERIES = 10_000;
    private static final int WINDOW_BYTES = 64 << 20;
    /** Bodies are slices of this, which is too large for a store's compression to find repeats in. */
    private static final byte[] NOISE = new byte[32 << 20];

    static {
        new Random().nextBytes(NOISE);
    }

    private final int bodyBytes;
    private final int copies;
    private final AtomicInteger issued = new AtomicInteger();
    private final BitSet seen = new BitSet();
    private volatile long delivered;

    Ledger(int bodyBytes, int copies) {
        this.bodyBytes = bodyBytes;
        this.copies = copies;
    }

    /** The number for a message that the caller will now send. */
    public int issue() {
        return issued.getAndIncrement();
    }

    /** The first of {@code count} numbers, or {@code end} if all before it have been issued. */
    public int issue(int count, int end) {
        return issued.getAndUpdate(first -> Math.min(first + count, end));
    }

    /** A body of the number and then random bytes. A property would cost both ends a map for each message. */
    public BytesMessage message(Session session, int number) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeInt(number);
        message.writeBytes(NOISE, noiseOffset(), bodyBytes - Integer.BYTES);
        return message;
    }

    public void putBody(ByteBuffer out, int number) {
        out.putInt(number).put(NOISE, noiseOffset(), bodyBytes - Integer.BYTES);
    }

    private int noiseOffset() {
        return ThreadLocalRandom.current().nextInt(NOISE.length - bodyBytes);
    }

    public int numberOf(Message message) throws JMSException {
        var body = (BytesMessage) message;
        checkLength(body.getBodyLength());
        return body.readInt();
    }

    public void checkLength(long length) {
        if (length != bodyBytes) {
            throw new IllegalStateException("a body of %d bytes came with %d".formatted(bodyBytes, length));
        }
    }

    public synchronized void deliver(int number, int copy) {
        if (number < 0 || number >= issued.get()) {
            throw new IllegalStateException("message " + number + " was never sent");
        }
        int bit = Math.multiplyExact(number, copies) + copy;
        if (seen.get(bit)) {
            throw new IllegalStateException("REPEATED: message " + number + " came twice");
        }
        seen.set(bit);
        delivered++;
    }

    /** False when producers are far ahead, so that a run measures a steady flow and not a growing backlog. */
    public boolean hasRoom() {
        return missing() < Math.min(WINDOW_DELIVERIES, WINDOW_BYTES / bodyBytes);
    }

    public void awaitRoom() throws InterruptedException {
        while (!hasRoom()) {
            LockSupport.parkNanos(1_000_000);
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
        }
    }

    public int issued() {
        return issued.get();
    }

    public long delivered() {
        return delivered;
    }

    public long missing() {
        return (long) issued.get() * copies - delivered;
    }
}
