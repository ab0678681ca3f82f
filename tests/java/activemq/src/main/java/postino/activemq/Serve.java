package postino.activemq;

import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.security.SimpleAuthenticationPlugin;

/** ActiveMQ with KahaDB, its scheduler and default policies, behind the command line and output of {@code postino serve}. */
public final class Serve {
    private static final int MAX_FRAME_BYTES = 100 << 20;

    public static void main(String[] args) throws Exception {
        File data = new File(option(args, "--data")).getAbsoluteFile();
        BrokerService broker = new BrokerService();
        broker.setDataDirectoryFile(data);
        boolean isBare = List.of(args).contains("--bare");
        broker.setSchedulerSupport(!isBare);
        broker.setAdvisorySupport(!isBare);
        if (List.of(args).contains("--user")) {
            SimpleAuthenticationPlugin logins = new SimpleAuthenticationPlugin();
            logins.setUserPasswords(Collections.singletonMap(option(args, "--user"), option(args, "--password")));
            logins.setUserGroups(Collections.emptyMap());
            broker.setPlugins(new BrokerPlugin[] {logins});
            broker.setPopulateJMSXUserID(true);
        }
        broker.setUseJmx(false);
        broker.setUseShutdownHook(false);
        String scheme = "tcp://";
        if (List.of(args).contains("--keystore")) {
            scheme = "ssl://";
            System.setProperty("javax.net.ssl.keyStore", option(args, "--keystore"));
            System.setProperty("javax.net.ssl.keyStorePassword", option(args, "--password"));
        }
        TransportConnector listener =
                broker.addConnector(scheme + option(args, "--listen") + "?wireFormat.maxFrameSize=" + MAX_FRAME_BYTES);
        broker.start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(broker)));
        HttpServer admin = admin(broker, URI.create("http://" + option(args, "--admin")));

        System.out.println("ActiveMQ is ready");
        System.out.println("  data    " + data);
        System.out.println("  listen  " + scheme + "127.0.0.1:" + listener.getServer().getSocketAddress().getPort());
        System.out.println("  admin   http://127.0.0.1:" + admin.getAddress().getPort());
        broker.waitUntilStopped();
    }

    private static HttpServer admin(BrokerService broker, URI address) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress(address.getHost(), address.getPort()), 0);
        server.createContext("/api/destinations", exchange -> {
            try (exchange) {
                byte[] body = Destinations.json(broker).getBytes(StandardCharsets.UTF_8);
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            }
        });
        server.start();
        return server;
    }

    /** Halts, because a JVM that ends on SIGTERM would otherwise report status 143. */
    private static void stop(BrokerService broker) {
        try {
            broker.stop();
            Runtime.getRuntime().halt(0);
        } catch (Exception failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static String option(String[] args, String name) {
        int at = List.of(args).indexOf(name);
        if (at < 0 || at + 1 == args.length) {
            throw new IllegalArgumentException("usage: serve --data DIR --listen ADDR --admin ADDR"
                    + " [--bare] [--user NAME --password WORD [--keystore FILE]]");
        }
        return args[at + 1];
    }
}
