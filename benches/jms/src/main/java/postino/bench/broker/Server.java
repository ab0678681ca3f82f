package postino.bench.broker;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** A broker in a process of its own, with its store and its log. */
public final class Server {
    private static final int PATIENCE_SECONDS = 120;

    public final Path folder;

    private final Broker broker;
    private final Database database;
    /** The last word of each line that it printed on starting, by the first. */
    private final Map<String, String> banner = new HashMap<>();
    private volatile Process process;
    private double readyMillis;

    /** Makes an empty store: in a folder under {@code data}, or in {@code postgres} unless that is null. */
    public Server(Broker broker, Path data, URI postgres) throws IOException, SQLException {
        this.broker = broker;
        this.database = postgres == null ? null : Database.create(postgres);
        this.folder = Files.createTempDirectory(data, broker + "-");
    }

    public void start() throws IOException {
        var builder = new ProcessBuilder(broker.command(folder.resolve("data"), database))
                .redirectError(Redirect.appendTo(folder.resolve("log").toFile()));
        long start = System.nanoTime();
        process = builder.start();
        var deadline = CompletableFuture.runAsync(process::destroyForcibly,
                CompletableFuture.delayedExecutor(PATIENCE_SECONDS, TimeUnit.SECONDS));
        banner.clear();
        while (!banner.containsKey(broker.readyWord())) {
            String line = process.inputReader().readLine();
            if (line == null) {
                throw new IOException("the broker never became ready");
            }
            String[] words = line.strip().split(" +");
            banner.put(words[0], words[words.length - 1]);
        }
        deadline.cancel(false);
        readyMillis = (System.nanoTime() - start) / 1e6;
    }

    public void stop() throws InterruptedException {
        // Through the handle, since Process.destroy also closes the pipe that the broker may still print to.
        process.toHandle().destroy();
        if (!process.waitFor(PATIENCE_SECONDS, TimeUnit.SECONDS)) {
            throw new IllegalStateException(broker + " ignored SIGTERM");
        }
    }

    public void kill() {
        if (process != null) {
            process.destroyForcibly().onExit().join();
        }
    }

    /** Ends the broker and deletes all that it stored. */
    public void discard() throws IOException, SQLException {
        kill();
        try (var paths = Files.walk(folder)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
        if (database != null) {
            database.drop();
        }
    }

    public String url() {
        return banner.get("listen");
    }

    /** A broker names a protocol in its banner only if that has a port of its own. */
    public InetSocketAddress address(Protocol protocol) {
        URI url = URI.create(banner.getOrDefault(protocol.toString(), url()));
        return new InetSocketAddress(url.getHost(), url.getPort());
    }

    public double readyMillis() {
        return readyMillis;
    }

    public long pid() {
        return process.pid();
    }
}
