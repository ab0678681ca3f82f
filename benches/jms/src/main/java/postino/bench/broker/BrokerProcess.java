package postino.bench.broker;

import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** A broker that is running and ready, in a process of its own. */
public record BrokerProcess(Broker broker, Process process, String url, double readyMillis) implements AutoCloseable {
    private static final int PATIENCE_SECONDS = 30;

    /** Starts the broker on an empty store, with its data and log under {@code folder}. */
    public static BrokerProcess start(Broker broker, Path folder) throws IOException {
        var builder = new ProcessBuilder(broker.command(folder.resolve("data")))
                .redirectError(folder.resolve("log").toFile());
        long start = System.nanoTime();
        Process process = builder.start();
        var deadline = CompletableFuture.runAsync(process::destroyForcibly,
                CompletableFuture.delayedExecutor(PATIENCE_SECONDS, TimeUnit.SECONDS));
        String url = readBanner(process, broker.readyWord()).get("listen");
        deadline.cancel(false);
        return new BrokerProcess(broker, process, url, (System.nanoTime() - start) / 1e6);
    }

    /** Each line of the banner, by its first word. */
    private static Map<String, String> readBanner(Process process, String lastWord) throws IOException {
        var banner = new HashMap<String, String>();
        while (!banner.containsKey(lastWord)) {
            String line = process.inputReader().readLine();
            if (line == null) {
                throw new IOException("the broker never became ready");
            }
            String[] words = line.strip().split(" +");
            banner.put(words[0], words[words.length - 1]);
        }
        return banner;
    }

    public long pid() {
        return process.pid();
    }

    public void kill() {
        process.destroyForcibly();
    }

    @Override
    public void close() throws InterruptedException {
        // Through the handle, since Process.destroy also closes the pipe that the broker may still print to.
        process.toHandle().destroy();
        if (!process.waitFor(PATIENCE_SECONDS, TimeUnit.SECONDS)) {
            System.err.println("*** " + broker + " ignored SIGTERM and is being killed");
            process.destroyForcibly().waitFor();
        }
    }
}
