package postino.bench.workload;

/**
 * What a producer asks the broker to promise.
 *
 * @param unit messages to each confirmation
 * @param window units that may await confirmation at once
 */
public record Sending(Mode mode, int unit, int window) {
    public enum Mode { TRANSIENT, DURABLE, TRANSACTED, XA }

    static final Sending TRANSIENT = new Sending(Mode.TRANSIENT, 1, 1);
    static final Sending DURABLE = pipelined(1);
    /** One message to each two-phase commit. */
    static final Sending XA = new Sending(Mode.XA, 1, 1);

    static Sending pipelined(int window) {
        return new Sending(Mode.DURABLE, 1, window);
    }

    static Sending transacted(int sendsPerCommit) {
        return new Sending(Mode.TRANSACTED, sendsPerCommit, 1);
    }

    public boolean persistent() {
        return mode != Mode.TRANSIENT;
    }

    public boolean inTransactions() {
        return mode == Mode.TRANSACTED || mode == Mode.XA;
    }
}
