package postino.bench.measure;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.Set;

/** Bare synced writes: the most that a lone synchronous producer can hope for. */
public final class Disk {
    private static final int WRITE_BYTES = 1024;
    private static final long PROBE_NANOS = 500_000_000;

    private Disk() {}

    public static void requireReal(Path folder) throws IOException {
        if (Set.of("tmpfs", "ramfs").contains(Files.getFileStore(folder).type())) {
            throw new IllegalArgumentException(folder + " is in memory, where a sync is free; choose another --data");
        }
    }

    public static Sample ceiling(Path folder) throws IOException {
        try (var file = FileChannel.open(Files.createTempFile(folder, "disk-", ""), WRITE, DELETE_ON_CLOSE)) {
            double appends = writesASecond(file, Long.MAX_VALUE);
            double overwrites = writesASecond(file, file.size());
            return new Sample().with(Metric.APPENDS, appends).with(Metric.OVERWRITES, overwrites);
        }
    }

    /** Writes from the start of the file, and starts over at {@code end}. */
    private static double writesASecond(FileChannel file, long end) throws IOException {
        var bytes = new byte[WRITE_BYTES];
        new Random().nextBytes(bytes);
        long start = System.nanoTime();
        long writes = 0;
        while (System.nanoTime() - start < PROBE_NANOS) {
            file.write(ByteBuffer.wrap(bytes), writes++ * WRITE_BYTES % end);
            file.force(false);
        }
        return writes * 1e9 / (System.nanoTime() - start);
    }
}
