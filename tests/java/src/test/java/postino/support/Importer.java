package postino.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One run of {@code postino import activemq}. */
public final class Importer implements AutoCloseable {
    private final Process process;

    public Importer(String from, String to, Map<String, String> environment, String... options) throws IOException {
        List<String> command = new ArrayList<>(List.of(Broker.postinoBinary(), "import", "activemq", from, "--to", to));
        command.addAll(List.of(options));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().putAll(environment);
        process = builder.start();
    }

    /** Waits for it to end with this status, and returns its lines with single spaces in them. */
    public List<String> ends(int status) throws IOException, InterruptedException {
        String said = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as("the status after:%n%s", said).isEqualTo(status);
        return said.lines().map(line -> line.strip().replaceAll(" +", " ")).toList();
    }

    /** SIGKILL, once it waits for a reply that the link has lost. */
    public void killOnceCutOff(Link link) throws Exception {
        while (!link.hasLostBytes() && process.isAlive()) {
            Thread.sleep(10);
        }
        assertThat(process.isAlive()).as("it is still on its way").isTrue();
        close();
        link.close();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
