package postino.bench.broker;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Base64;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;

/** A throwaway certificate for all brokers and clients, and a user for postino. Java finds the keys by its properties. */
public final class Credentials {
    static final String USER = "bench";
    static final String PASSWORD = UUID.randomUUID().toString();
    private static final String KEY_STORE = "javax.net.ssl.keyStore";
    private static final List<String> STORES = List.of(KEY_STORE, "javax.net.ssl.trustStore");

    private Credentials() {}

    public static void make(Path parent) throws IOException, GeneralSecurityException {
        Path folder = Files.createTempDirectory(parent, "credentials-").toAbsolutePath();
        Path store = folder.resolve("keys.p12");
        run("", Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-genkeypair", "-keyalg", "RSA",
                "-alias", USER, "-dname", "CN=localhost", "-ext", "san=ip:127.0.0.1,dns:localhost",
                "-keystore", store.toString(), "-storepass", PASSWORD);
        for (String property : STORES) {
            System.setProperty(property, store.toString());
            System.setProperty(property + "Password", PASSWORD);
        }
        var keys = KeyStore.getInstance(store.toFile(), PASSWORD.toCharArray());
        pem(folder.resolve("broker.pem"), "CERTIFICATE", keys.getCertificate(USER).getEncoded());
        pem(folder.resolve("broker.key"), "PRIVATE KEY", keys.getKey(USER, PASSWORD.toCharArray()).getEncoded());
        Files.writeString(config(), "[tls]\ncertificate = \"broker.pem\"\nkey = \"broker.key\"\n");
        run(PASSWORD, Broker.postino(), "user", "add", USER, "--role", "admin", "--config", config().toString());
    }

    static boolean inUse() {
        return System.getProperty(KEY_STORE) != null;
    }

    static String scheme() {
        return inUse() ? "ssl" : "tcp";
    }

    static Path config() {
        return Path.of(System.getProperty(KEY_STORE)).resolveSibling("postino.toml");
    }

    static String forArtemis() {
        return !inUse() ? "" : ";sslEnabled=true;keyStoreType=PKCS12;keyStorePath=%s;keyStorePassword=%s"
                .formatted(System.getProperty(KEY_STORE), System.getProperty(KEY_STORE + "Password"));
    }

    /** Passes them on to a broker's JVM. */
    static List<String> javaOptions() {
        return STORES.stream().filter(property -> inUse()).flatMap(property -> Stream.of(property, property + "Password"))
                .map(property -> "-D" + property + "=" + System.getProperty(property)).toList();
    }

    private static void pem(Path file, String label, byte[] bytes) throws IOException {
        String text = Base64.getMimeEncoder().encodeToString(bytes);
        Files.writeString(file, "-----BEGIN %s-----\n%s\n-----END %1$s-----\n".formatted(label, text));
    }

    private static void run(String input, String... command) throws IOException {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        try (var writer = process.outputWriter()) {
            writer.write(input);
        }
        String output = new String(process.getInputStream().readAllBytes());
        if (process.onExit().join().exitValue() != 0) {
            throw new IOException(command[0] + " failed: " + output);
        }
    }
}
