package postino.frameworks;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Counters.enqueued;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import postino.support.Await;
import postino.support.Client;
import postino.support.JmsTest;
import postino.support.Jvm;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

/** The Java of the README and {@code docs/}. Each block sends one order, and takes and prints it. */
@OwnBroker
@OpenWireOnly("the manual's programs, which choose their own client")
class ManualTest extends JmsTest {
    private static final Pattern BLOCK = Pattern.compile("(?ms)^```java\n(.*?)^```");
    private static final String PROGRAM = """
            import org.apache.activemq.ActiveMQConnectionFactory;
            import org.apache.qpid.jms.JmsConnectionFactory;
            public class Sample { public static void main(String[] arguments) throws Exception { %s } }
            """;

    static List<String> blocks() throws IOException {
        List<String> blocks = new ArrayList<>();
        for (String folder : List.of("../..", "../../docs")) {
            try (var pages = Files.newDirectoryStream(Path.of(folder), "*.md")) {
                for (Path page : pages) {
                    BLOCK.matcher(Files.readString(page)).results().forEach(block -> blocks.add(block.group(1)));
                }
            }
        }
        return blocks;
    }

    @ParameterizedTest
    @MethodSource("blocks")
    void aProgramOfTheManualPassesItsOrder(String block, @TempDir Path folder) throws Exception {
        assertThat(block).contains("localhost:61616");
        String here = block.replace("localhost:61616", URI.create(broker.url()).getAuthority());
        Path source = Files.writeString(folder.resolve("Sample.java"), PROGRAM.formatted(here));
        Path printed = folder.resolve("printed"), log = folder.resolve("log");
        Process program = new ProcessBuilder(Jvm.command(System.getProperty("java.class.path"), source.toString()))
                .redirectOutput(printed.toFile()).redirectError(log.toFile()).start();
        closeLater(program::destroyForcibly);

        assertThat(program.waitFor(4 * Await.PATIENCE_MS, TimeUnit.MILLISECONDS)).as("it has ended").isTrue();
        assertThat(program.exitValue()).as(Files.readString(log)).isZero();
        assertThat(printed).hasContent("two espressos");
        awaitCounters(Client.queue("orders"), enqueued(1).dequeued(1));
    }
}
