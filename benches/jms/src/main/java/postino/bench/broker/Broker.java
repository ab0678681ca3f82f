package postino.bench.broker;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.XAConnectionFactory;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** The contestants: how each is started, and which client drives it. */
public enum Broker {
    POSTINO(null),
    ACTIVEMQ(ActiveMqServer.class);

    /** The main class of a broker on the JVM. It takes a data folder and prints a {@code listen} line when ready. */
    private final Class<?> server;

    Broker(Class<?> server) {
        this.server = server;
    }

    public boolean onJvm() {
        return server != null;
    }

    public ConnectionFactory factory(String url) {
        return new ActiveMQConnectionFactory(url);
    }

    public XAConnectionFactory xaFactory(String url) {
        return new ActiveMQXAConnectionFactory(url);
    }

    List<String> command(Path data) {
        if (onJvm()) {
            // The heap grows on demand, so that resident memory is what the broker chose to use.
            return List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                    "-Xms64m", "-Xmx4g", "-XX:-UseDynamicNumberOfCompilerThreads",
                    "-cp", System.getProperty("java.class.path"), server.getName(), data.toString());
        }
        return List.of(System.getenv().getOrDefault("POSTINO_BIN", "postino"), "serve",
                "--data", data.toString(), "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0");
    }

    /** The first word of the last line that the broker prints on becoming ready. */
    String readyWord() {
        return onJvm() ? "listen" : "admin";
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
