package postino.bench.wire;

import static org.apache.activemq.command.CommandTypes.*;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.activemq.command.DataStructure;
import org.apache.activemq.command.WireFormatInfo;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.util.ByteSequence;

/**
 * OpenWire in its loose encoding with no cache, as postino speaks it. Messages are stepped through in place; what is
 * rare goes through ActiveMQ's codec, which is for one thread at a time.
 */
public final class Loose {
    /** Where the fields that every command has are, from the start of its frame. */
    public static final int TYPE = 4;
    public static final int COMMAND_ID = 5;
    public static final int WANTS_ANSWER = 9;
    public static final int FIELDS = 10;

    private static final int VERSION = 12;
    private static final OpenWireFormat CODEC = new OpenWireFormat(VERSION);

    private Loose() {}

    /** The first frame. It asks for no delay on the socket, and for no other option and no keep-alives. */
    public static byte[] greeting() throws IOException {
        var info = new WireFormatInfo();
        info.setVersion(VERSION);
        info.setTcpNoDelayEnabled(true);
        info.setMaxInactivityDuration(0);
        return frame(info);
    }

    public static byte[] frame(DataStructure command) throws IOException {
        ByteSequence bytes = CODEC.marshal(command);
        return Arrays.copyOfRange(bytes.data, bytes.offset, bytes.offset + bytes.length);
    }

    /** An id or destination, as a field of a command. */
    public static byte[] field(DataStructure value) throws IOException {
        var bytes = new ByteArrayOutputStream();
        CODEC.looseMarshalNestedObject(value, new DataOutputStream(bytes));
        return bytes.toByteArray();
    }

    public static Object decode(ByteBuffer in, int start, int size) throws IOException {
        var frame = new byte[size];
        in.get(start, frame);
        return CODEC.unmarshal(new ByteSequence(frame));
    }

    /** Where the id or destination at {@code at} ends. */
    public static int after(ByteBuffer in, int at) {
        if (in.get(at) == 0) {
            return at + 1;
        }
        int fields = at + 2;
        return switch (in.get(at + 1)) {
            case ACTIVEMQ_QUEUE, ACTIVEMQ_TOPIC, ACTIVEMQ_TEMP_QUEUE, CONNECTION_ID -> afterString(in, fields);
            case CONSUMER_ID, PRODUCER_ID -> afterString(in, fields) + 2 * Long.BYTES;
            case MESSAGE_ID -> after(in, afterString(in, fields)) + 2 * Long.BYTES;
            case ACTIVEMQ_LOCAL_TRANSACTION_ID -> after(in, fields + Long.BYTES);
            case ACTIVEMQ_XA_TRANSACTION_ID -> afterBytes(in, afterBytes(in, fields + Integer.BYTES));
            default -> throw new IllegalStateException("an unexpected OpenWire type, " + in.get(at + 1));
        };
    }

    /** Where a message's id is, given where its destination is. */
    public static int messageId(ByteBuffer in, int destination) {
        int transaction = after(in, destination);
        int originalDestination = after(in, transaction);
        return after(in, originalDestination);
    }

    /** Where a message's body is, given where its id is. Its length is in the four bytes before. */
    public static int body(ByteBuffer in, int messageId) {
        int group = after(in, after(in, messageId));
        int correlationId = afterString(in, group) + Integer.BYTES;
        int persistent = afterString(in, correlationId);
        int replyTo = persistent + 1 + Long.BYTES + 1;
        int type = after(in, replyTo) + Long.BYTES;
        return afterString(in, type) + 1 + Integer.BYTES;
    }

    private static int afterString(ByteBuffer in, int at) {
        return in.get(at) == 0 ? at + 1 : at + 1 + Short.BYTES + in.getChar(at + 1);
    }

    private static int afterBytes(ByteBuffer in, int at) {
        return in.get(at) == 0 ? at + 1 : at + 1 + Integer.BYTES + in.getInt(at + 1);
    }

    /** Starts a command, and returns the place that {@link #end} needs. */
    public static int begin(ByteBuffer out, byte type, int commandId, boolean wantsAnswer) {
        int start = out.position();
        out.putInt(0).put(type).putInt(commandId).put(flag(wantsAnswer));
        return start;
    }

    public static void end(ByteBuffer out, int start) {
        out.putInt(start, out.position() - start - Integer.BYTES);
    }

    public static byte flag(boolean value) {
        return (byte) (value ? 1 : 0);
    }
}
