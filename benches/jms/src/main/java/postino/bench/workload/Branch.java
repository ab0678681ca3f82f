package postino.bench.workload;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;
import javax.transaction.xa.Xid;

/** The id of an XA transaction's only branch. */
record Branch(long number) implements Xid {
    private static final AtomicLong COUNT = new AtomicLong();

    static Branch next() {
        return new Branch(COUNT.incrementAndGet());
    }

    @Override
    public int getFormatId() {
        return 1;
    }

    @Override
    public byte[] getGlobalTransactionId() {
        return ByteBuffer.allocate(Long.BYTES).putLong(number).array();
    }

    @Override
    public byte[] getBranchQualifier() {
        return new byte[] {1};
    }
}
