package postino.bench.broker;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import org.apache.activemq.artemis.core.io.SequentialFile;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.journal.impl.SimpleWaitIOCallback;

/** Fits Artemis's journal to the disk, by the rule of {@code artemis create}. Its fixed default is far slower. */
final class ArtemisJournal {
    private static final int BLOCK_BYTES = 4096;
    private static final int BLOCKS = 250;
    private static final int TRIES = 5;

    private ArtemisJournal() {}

    /** The time for each block of a burst of synced writes, at its best. */
    static int bufferTimeoutNanos(Path folder) throws IOException {
        if (!AIOSequentialFileFactory.isSupported()) {
            throw new IOException("Artemis cannot load libaio; install it");
        }
        var files = new AIOSequentialFileFactory(folder.toFile(), BLOCKS);
        files.disableBufferReuse();
        files.start();
        try {
            SequentialFile file = files.createSequentialFile("tuning");
            file.open();
            file.fill(BLOCK_BYTES * BLOCKS);
            ByteBuffer block = files.newBuffer(BLOCK_BYTES);
            long best = Long.MAX_VALUE;
            for (int i = 0; i < TRIES; i++) {
                best = Math.min(best, burstNanos(file, block));
            }
            file.delete();
            return (int) (best / BLOCKS);
        } catch (Exception e) {
            throw new IOException("cannot time Artemis's journal", e);
        } finally {
            files.stop();
        }
    }

    private static long burstNanos(SequentialFile file, ByteBuffer block) throws Exception {
        var writes = new SimpleWaitIOCallback[BLOCKS];
        file.position(0);
        long start = System.nanoTime();
        for (int i = 0; i < BLOCKS; i++) {
            writes[i] = new SimpleWaitIOCallback();
            file.writeDirect(block.position(0), true, writes[i]);
        }
        for (SimpleWaitIOCallback write : writes) {
            write.waitCompletion();
        }
        return System.nanoTime() - start;
    }
}
