package postino.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** A broker process with a data folder or a database of its own. Its log stays behind in {@code target/}. */
public final class Broker implements AutoCloseable {
    private static final String POSTGRES_SCRIPT = System.getProperty("postgres.script");
    private static final AtomicInteger DATABASES = new AtomicInteger();
    private static Broker shared;

    private final List<String> serve;
    private final Path data;
    private final List<String> store;
    private final Path log;
    private volatile Process process;
    private URI listen = URI.create("tcp://127.0.0.1:0");
    private URI admin;
    private Path config;

    Broker(String name) throws IOException {
        this(name, isActiveMq() ? activeMqProgram() : List.of(postinoBinary()));
    }

    private Broker(String name, List<String> program, String... options) throws IOException {
        serve = Stream.of(program, List.of("serve"), List.of(options)).flatMap(List::stream).toList();
        Path home = Files.createDirectories(Path.of(System.getProperty("brokers.dir", "target/brokers")));
        data = home.resolve(name);
        log = home.resolve(name + ".log");
        delete(data);
        delete(log);
        boolean inPostgres = POSTGRES_SCRIPT != null && !program.equals(activeMqProgram());
        store = inPostgres ? List.of("--store", newDatabase()) : List.of("--data", data.toString());
        // Also covers a run that is interrupted.
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        start();
    }

    private Broker(Broker partner) throws IOException {
        serve = partner.serve;
        data = partner.data;
        store = partner.store;
        log = partner.log;
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        start();
    }

    /** A real ActiveMQ, whichever broker is under test. */
    public static Broker activeMq(String name, String... options) throws IOException {
        return new Broker(name, activeMqProgram(), options);
    }

    public static Broker postino(String name, String... options) throws IOException {
        return new Broker(name, List.of(postinoBinary()), options);
    }

    /** Starts another broker on the same database, and waits until it serves. */
    public Broker partner() throws IOException {
        return new Broker(this);
    }

    /** The broker of all tests that never stop it. */
    static synchronized Broker shared() throws IOException {
        if (shared == null) {
            shared = new Broker("shared");
        }
        assertThat(shared.process.isAlive()).as("the shared broker is alive; see %s", shared.log).isTrue();
        return shared;
    }

    static boolean isActiveMq() {
        return "activemq".equals(System.getProperty("broker"));
    }

    public String url() {
        return listen.toString();
    }

    public String adminUrl() {
        return admin.toString();
    }

    /** Starts the process and waits until it is ready. A later start keeps the data and the URL. */
    public void start() throws IOException {
        List<String> command = new ArrayList<>(serve);
        command.addAll(List.of("--listen", config == null ? listen.getAuthority() : url(), "--admin", "127.0.0.1:0"));
        if (config != null) {
            command.addAll(List.of("--config", config.toString()));
        } else if (Client.IS_QPID) {
            command.addAll(List.of("--config", "src/test/resources/qpid.toml"));
        }
        command.addAll(store);
        process = new ProcessBuilder(command).redirectError(Redirect.appendTo(log.toFile())).start();
        BufferedReader output = process.inputReader();
        for (String line; (line = output.readLine()) != null; ) {
            String[] words = line.strip().split(" +");
            if (words[0].equals("listen")) {
                listen = URI.create(words[1]);
            } else if (words[0].equals("admin")) {
                admin = URI.create(words[1]);
                return;
            }
        }
        throw new IOException("the broker ended before it was ready:\n" + Files.readString(log));
    }

    /** SIGTERM, which must end the process with status 0. */
    public void stop() throws InterruptedException {
        // Process.destroy would also close the pipe that the broker may still print to.
        process.toHandle().destroy();
        assertThat(process.waitFor(30, TimeUnit.SECONDS)).as("the broker stops on SIGTERM; see %s", log).isTrue();
        assertThat(process.exitValue()).as("exit status; see %s", log).isZero();
    }

    /** SIGKILL. */
    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    /** SIGSTOP. */
    public void freeze() throws IOException, InterruptedException {
        assertThat(new ProcessBuilder("sh", "-c", "kill -STOP " + process.pid()).start().waitFor()).isZero();
    }

    public void restart() throws IOException, InterruptedException {
        stop();
        start();
    }

    /** Starts again on this configuration file, and listens with this scheme: tcp or ssl. */
    public void restartWith(Path config, String scheme) throws IOException, InterruptedException {
        this.config = config;
        listen = URI.create(scheme + "://127.0.0.1:0");
        restart();
    }

    public void killAndRestart() throws IOException {
        kill();
        start();
    }

    @Override
    public void close() {
        if (process != null) {
            kill();
        }
        delete(data);
    }

    /** Its lease is short, since a start after a kill waits for that to end. */
    private static String newDatabase() throws IOException {
        String server = System.getenv("POSTINO_POSTGRES_DIR");
        Process script = new ProcessBuilder(POSTGRES_SCRIPT, "database", server, "broker" + DATABASES.incrementAndGet())
                .redirectErrorStream(true)
                .start();
        String url = script.inputReader().readLine();
        assertThat(url).startsWith("postgres://");
        return url + "?lease=500ms";
    }

    private static List<String> activeMqProgram() {
        return Jvm.command(System.getProperty("activemq.classpath"), "postino.activemq.Serve");
    }

    public static String postinoBinary() {
        String binary = System.getProperty("postino.bin", System.getenv("POSTINO_BIN"));
        assertThat(binary).as("POSTINO_BIN").isNotNull();
        return binary;
    }

    private static void delete(Path root) {
        if (!Files.exists(root)) {
            return;
        }
        try (Stream<Path> tree = Files.walk(root)) {
            tree.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
        } catch (IOException failure) {
            throw new IllegalStateException("cannot delete " + root, failure);
        }
    }
}
