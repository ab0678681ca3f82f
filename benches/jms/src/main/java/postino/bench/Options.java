package postino.bench;

import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import postino.bench.broker.Broker;
import postino.bench.workload.Catalog;

/** The command line. */
@Command(name = "benches/jms/run", sortOptions = false, showDefaultValues = true, usageHelpWidth = 110,
        description = "Times postino beside other JMS brokers and prints Markdown tables.")
final class Options {
    @Option(names = "--workloads", split = ",", paramLabel = "NAME", defaultValue = "core",
            completionCandidates = Catalog.Names.class, description = "Any of: ${COMPLETION-CANDIDATES}.")
    List<String> workloads;

    // A JVM broker goes first, so that its long warm-up serves the client too.
    @Option(names = "--brokers", split = ",", paramLabel = "NAME", defaultValue = "activemq,postino",
            description = "Brokers, in the order of their turns.")
    List<Broker> brokers;

    @Option(names = "--runs", paramLabel = "N", description = "Runs of each workload on each broker.")
    int runs = 3;

    @Option(names = "--warmup", paramLabel = "SECONDS", description = "Load before measuring.")
    double warmup = 2;

    @Option(names = "--jvm-warmup", paramLabel = "SECONDS", description = "The same, for a broker on the JVM.")
    double jvmWarmup = 12;

    @Option(names = "--seconds", paramLabel = "SECONDS", description = "Measuring time.")
    double seconds = 4;

    @Option(names = "--schedule-seconds", paramLabel = "SECONDS",
            description = "Shortens scheduled-100000, with fewer messages in proportion.")
    double scheduleSeconds = 60;

    @Option(names = "--url-options", paramLabel = "QUERY",
            description = "Client options for every broker, such as jms.optimizeAcknowledge=true.")
    String urlOptions;

    @Option(names = "--data", paramLabel = "DIR", defaultValue = "${sys:bench.data}",
            description = "Where each run makes its data folder.")
    Path data;

    @Option(names = "--help", usageHelp = true, description = "Print this text.")
    boolean help;
}
