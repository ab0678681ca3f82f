package postino.frameworks;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.numbers;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;
import postino.support.JmsTest;
import postino.support.Jvm;
import postino.support.OpenWireOnly;
import postino.support.OwnBroker;

/** Kills {@link Bookkeeper} and its broker between prepare and commit. */
@OwnBroker
@OpenWireOnly("XA")
class NarayanaTest extends JmsTest {
    @TempDir(cleanup = CleanupMode.ON_SUCCESS)
    private Path home;
    private Process bookkeeper;

    private void startBookkeeper() throws IOException {
        String classpath = System.getProperty("java.class.path");
        Process started = new ProcessBuilder(Jvm.command(classpath, Bookkeeper.class.getName(), broker.url(), name))
                .directory(home.toFile())
                .redirectError(Redirect.appendTo(home.resolve("log").toFile()))
                .start();
        closeLater(() -> started.destroyForcibly().waitFor());
        bookkeeper = started;
    }

    /** Lets the bookkeeper go on until it prints a line that starts like this, and returns that line. */
    private String runUntil(String step) throws IOException {
        for (String line; (line = bookkeeper.inputReader().readLine()) != null; proceed()) {
            if (line.startsWith(step)) {
                return line;
            }
        }
        throw new AssertionError("the bookkeeper ended before " + step + ":\n" + Files.readString(home.resolve("log")));
    }

    private void proceed() throws IOException {
        bookkeeper.outputWriter().append('\n').flush();
    }

    private void killBookkeeperInDoubt() throws Exception {
        bookkeeper.destroyForcibly().waitFor();
        assertThat(xa(broker.url()).inDoubt()).hasSize(1);
    }

    @Test
    @Timeout(120)
    void eachMessageIsInTheDatabaseOnce() throws Exception {
        send(queue, numbers(0, 10));
        startBookkeeper();

        // The commit cannot reach the broker, so recovery has to repeat it.
        runUntil("decided 1");
        broker.killAndRestart();
        assertThat(xa(broker.url()).inDoubt()).hasSize(1);
        proceed();

        // No decision is logged, so recovery rolls back and the message comes again.
        runUntil("prepared 3");
        killBookkeeperInDoubt();
        startBookkeeper();
        runUntil("prepared 3");
        proceed();

        // Only the log knows the decision, and both processes go.
        runUntil("decided 6");
        killBookkeeperInDoubt();
        broker.killAndRestart();
        startBookkeeper();

        assertThat(runUntil("rows ").substring("rows ".length()).split(" ")).containsExactlyInAnyOrder(numbers(0, 10));
        assertThat(xa(broker.url()).inDoubt()).isEmpty();
        assertThat(drain(queue)).isEmpty();
    }
}
