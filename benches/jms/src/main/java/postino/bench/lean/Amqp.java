package postino.bench.lean;

import static org.apache.qpid.proton.amqp.UnsignedInteger.ZERO;
import static org.apache.qpid.proton.amqp.UnsignedInteger.valueOf;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.qpid.proton.amqp.Binary;
import org.apache.qpid.proton.amqp.Symbol;
import org.apache.qpid.proton.amqp.UnsignedInteger;
import org.apache.qpid.proton.amqp.messaging.Accepted;
import org.apache.qpid.proton.amqp.messaging.Header;
import org.apache.qpid.proton.amqp.messaging.Source;
import org.apache.qpid.proton.amqp.messaging.Target;
import org.apache.qpid.proton.amqp.transport.Attach;
import org.apache.qpid.proton.amqp.transport.Begin;
import org.apache.qpid.proton.amqp.transport.Close;
import org.apache.qpid.proton.amqp.transport.Disposition;
import org.apache.qpid.proton.amqp.transport.Flow;
import org.apache.qpid.proton.amqp.transport.Open;
import org.apache.qpid.proton.amqp.transport.Role;
import org.apache.qpid.proton.amqp.transport.SenderSettleMode;
import org.apache.qpid.proton.amqp.transport.Transfer;
import org.apache.qpid.proton.codec.AMQPDefinedTypes;
import org.apache.qpid.proton.codec.DecoderImpl;
import org.apache.qpid.proton.codec.EncoderImpl;
import org.apache.qpid.proton.codec.EncodingCodes;

/** The lean client's AMQP 1.0: one link to a queue. Proton codes the performatives, and no message is decoded. */
final class Amqp extends Wire {
    private static final byte[] PREAMBLE = {'A', 'M', 'Q', 'P', 0, 1, 0, 0};
    /** After the size: the body starts at the second word, in an AMQP frame on channel 0. */
    private static final int FRAME_KIND = 0x02000000;
    private static final int FRAME_HEADER_BYTES = 8;
    private static final int LARGEST_FRAME = 512 << 10;
    private static final UnsignedInteger WIDE_OPEN = valueOf(Integer.MAX_VALUE);
    private static final byte[] DATA_SECTION = {0, EncodingCodes.SMALLULONG, 0x75, EncodingCodes.VBIN32};

    private final DecoderImpl decoder = new DecoderImpl();
    private final EncoderImpl encoder = new EncoderImpl(decoder);
    private boolean greeted;
    private boolean leaving;
    private int payloadBytes;

    // Sending: frames and deliveries so far, and how many of each the broker allows.
    private final ByteBuffer message = ByteBuffer.allocate(flow.bodyBytes() + HEADER_BYTES);
    private int sectionsBytes;
    private int framesOut;
    private int sent;
    private long frameLimit;
    private long sendLimit;

    // Receiving.
    private int consumer = -1;
    private int framesIn;
    private int received;
    private int receivedAtLastCredit;
    private UnsignedInteger firstUnsettled;
    private UnsignedInteger lastUnsettled;
    private UnsignedInteger arriving;
    private int arrivedBytes;
    /** The start of the message that is arriving, which is sure to reach into its body. */
    private final ByteBuffer head = ByteBuffer.allocate(HEADER_BYTES);

    Amqp(LeanClient client) throws IOException {
        super(client);
        AMQPDefinedTypes.registerAllTypes(decoder, encoder);
    }

    @Override
    void open(String clientId) {
        write(PREAMBLE);
        var open = new Open();
        open.setContainerId(clientId);
        open.setHostname("localhost");
        open.setMaxFrameSize(valueOf(LARGEST_FRAME));
        request(open);
        var begin = new Begin();
        begin.setNextOutgoingId(ZERO);
        begin.setIncomingWindow(WIDE_OPEN);
        begin.setOutgoingWindow(WIDE_OPEN);
        request(begin);
    }

    @Override
    void subscribe(int consumer) {
        this.consumer = consumer;
        var source = new Source();
        source.setAddress(trial.name);
        source.setCapabilities(Symbol.valueOf("queue"));
        attach(Role.RECEIVER, SenderSettleMode.UNSETTLED, source, new Target());
    }

    @Override
    void startProducing() {
        var header = new Header();
        header.setDurable(flow.sending().persistent());
        encoder.setByteBuffer(message);
        encoder.writeObject(header);
        sectionsBytes = message.put(DATA_SECTION).putInt(flow.bodyBytes()).position();

        var target = new Target();
        target.setAddress(trial.name);
        target.setCapabilities(Symbol.valueOf("queue"));
        attach(Role.SENDER, header.getDurable() ? SenderSettleMode.UNSETTLED : SenderSettleMode.SETTLED, new Source(), target);
    }

    private void attach(Role role, SenderSettleMode mode, Source source, Target target) {
        var attach = new Attach();
        attach.setName("bench");
        attach.setHandle(ZERO);
        attach.setRole(role);
        attach.setSndSettleMode(mode);
        attach.setSource(source);
        attach.setTarget(target);
        attach.setInitialDeliveryCount(role == Role.SENDER ? ZERO : null);
        request(attach);
    }

    @Override
    boolean hasCredit() {
        return sent < sendLimit && framesOut + (sectionsBytes + flow.bodyBytes() - 1) / payloadBytes < frameLimit;
    }

    @Override
    void sendUnit(int number) {
        ledger.putBody(message.clear().position(sectionsBytes), number);
        var transfer = new Transfer();
        transfer.setHandle(ZERO);
        transfer.setDeliveryId(valueOf(sent++));
        transfer.setDeliveryTag(new Binary(ByteBuffer.allocate(Integer.BYTES).putInt(sent).array()));
        transfer.setMessageFormat(ZERO);
        transfer.setSettled(!flow.sending().persistent());
        for (int from = 0; from < message.position(); from += payloadBytes) {
            int to = Math.min(from + payloadBytes, message.position());
            transfer.setMore(to < message.position());
            frame(transfer, from, to);
            framesOut++;
        }
        unconfirmed += flow.sending().persistent() ? 1 : 0;
    }

    @Override
    void sayGoodbye() {
        leaving = true;
        request(new Close());
    }

    @Override
    protected void parse() throws IOException {
        if (!greeted) {
            if (in.remaining() < PREAMBLE.length) {
                return;
            }
            in.position(PREAMBLE.length);
            greeted = true;
        }
        decoder.setByteBuffer(in);
        for (int size; (size = wholeFrame(0)) > 0; ) {
            int end = in.position() + size;
            if (size > FRAME_HEADER_BYTES) {
                in.position(in.position() + Integer.BYTES * in.get(in.position() + Integer.BYTES));
                handle(decoder.readObject(), end);
            }
            in.position(end);
        }
        settleArrivals();
        if (received - receivedAtLastCredit >= PREFETCH / 4) {
            grantCredit();
        }
    }

    private void handle(Object performative, int end) throws IOException {
        if (performative instanceof Transfer transfer) {
            receive(transfer, end);
        } else if (performative instanceof Disposition outcome && outcome.getState() instanceof Accepted) {
            UnsignedInteger last = outcome.getLast() == null ? outcome.getFirst() : outcome.getLast();
            unconfirmed -= last.intValue() - outcome.getFirst().intValue() + 1;
        } else if (performative instanceof Flow credit) {
            frameLimit = orZero(credit.getNextIncomingId()) + credit.getIncomingWindow().longValue();
            if (credit.getHandle() != null) {
                sendLimit = orZero(credit.getDeliveryCount()) + orZero(credit.getLinkCredit());
            }
        } else if (performative instanceof Open open) {
            payloadBytes = (int) Math.min(LARGEST_FRAME, open.getMaxFrameSize().longValue()) - HEADER_BYTES;
            unconfirmed--;
        } else if (performative instanceof Begin begin) {
            framesIn = begin.getNextOutgoingId().intValue();
            frameLimit = begin.getIncomingWindow().longValue();
            unconfirmed--;
        } else if (performative instanceof Attach attach) {
            if (consumer >= 0) {
                received = (int) orZero(attach.getInitialDeliveryCount());
                grantCredit();
            }
            unconfirmed--;
        } else if (performative instanceof Close && leaving) {
            unconfirmed--;
        } else if (!leaving) {
            throw new IOException("the broker sent " + performative);
        }
    }

    private void receive(Transfer transfer, int end) {
        framesIn++;
        if (arriving == null) {
            arriving = transfer.getDeliveryId();
        }
        arrivedBytes += end - in.position();
        copy(in, in.position(), Math.min(end, in.position() + head.remaining()), head);
        if (transfer.getMore()) {
            return;
        }
        // The data section comes last, with its length just before the body.
        int body = arrivedBytes - flow.bodyBytes();
        deliver(consumer, head.getInt(body), head.getInt(body - Integer.BYTES));
        received++;
        lastUnsettled = arriving;
        if (firstUnsettled == null) {
            firstUnsettled = arriving;
        }
        arriving = null;
        arrivedBytes = 0;
        head.clear();
    }

    private void settleArrivals() {
        if (firstUnsettled == null) {
            return;
        }
        var accept = new Disposition();
        accept.setRole(Role.RECEIVER);
        accept.setFirst(firstUnsettled);
        accept.setLast(lastUnsettled);
        accept.setSettled(true);
        accept.setState(Accepted.getInstance());
        frame(accept, 0, 0);
        firstUnsettled = null;
    }

    private void grantCredit() {
        var credit = new Flow();
        credit.setNextIncomingId(valueOf(framesIn));
        credit.setIncomingWindow(WIDE_OPEN);
        credit.setNextOutgoingId(ZERO);
        credit.setOutgoingWindow(WIDE_OPEN);
        credit.setHandle(ZERO);
        credit.setDeliveryCount(valueOf(received));
        credit.setLinkCredit(valueOf(PREFETCH));
        frame(credit, 0, 0);
        receivedAtLastCredit = received;
    }

    private void request(Object performative) {
        frame(performative, 0, 0);
        unconfirmed++;
    }

    /** Writes a frame whose payload is this part of {@link #message}. */
    private void frame(Object performative, int from, int to) {
        ByteBuffer out = out(to - from + HEADER_BYTES);
        int start = out.position();
        encoder.setByteBuffer(out.putInt(0).putInt(FRAME_KIND));
        encoder.writeObject(performative);
        out.put(message.array(), from, to - from).putInt(start, out.position() - start);
    }

    private static long orZero(UnsignedInteger value) {
        return value == null ? 0 : value.longValue();
    }
}
