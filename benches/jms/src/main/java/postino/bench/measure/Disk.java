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

/** Bare synced writes: the most that producers who wait for each sync can hope for. */
public final class Disk {
    private static final long PROBE_NANOS = 200_000_000;

    private Disk() {}

    public static void requireReal(Path folder) throws IOException {
        if (Set.of("tmpfs", "ramfs").contains(Files.getFileStore(folder).type())) {
            throw new IllegalArgumentException(folder + " is in memory, where a sync is free; choose another --data");
        }
    }

    /** The most that one sync can cover, when every producer is waiting for it. */
    public record Write(int bytes, double deliveries) {}

    public static Sample ceiling(Path folder, Write write) throws IOException {
        try (var file = FileChannel.open(Files.createTempFile(folder, "disk-", ""), WRITE, DELETE_ON_CLOSE)) {
            double appends = writesASecond(file, write.bytes, Long.MAX_VALUE) * write.deliveries;
            double overwrites = writesASecond(file, write.bytes, file.size()) * write.deliveries;
            return new Sample().with(Metric.APPENDS, appends).with(Metric.OVERWRITES, overwrites);
        }
    }

    /** Writes from the start of the file, and starts over at {@code end}. */
    private static double writesASecond(FileChannel file, int size, long end) throws IOException {
        var bytes = new byte[size];
        new Random().nextBytes(bytes);
        ByteBuffer buffer = ByteBuffer.allocateDirect(size).put(bytes);
        long start = System.nanoTime();
        long writes = 0;
        while (System.nanoTime() - start < PROBE_NANOS) {
            file.write(buffer.clear(), writes++ * size % end);
            file.force(false);
        }
        return writes * 1e9 / (System.nanoTime() - start);
    }
}
