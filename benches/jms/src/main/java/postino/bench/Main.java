package postino.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import picocli.CommandLine;
import postino.bench.broker.Broker;
import postino.bench.broker.BrokerProcess;
import postino.bench.measure.Disk;
import postino.bench.measure.Sample;
import postino.bench.trial.Timing;
import postino.bench.trial.Trial;
import postino.bench.workload.Catalog;
import postino.bench.workload.Workload;

/** Interleaves the runs. Progress goes to stderr and the report to stdout. */
public final class Main {
    private final Options options;
    private final Report report;

    private Main(Options options) {
        this.options = options;
        this.report = new Report(options);
    }

    public static void main(String[] args) throws IOException {
        var options = new Options();
        var cli = new CommandLine(options).setCaseInsensitiveEnumValuesAllowed(true);
        try {
            if (cli.parseArgs(args).isUsageHelpRequested()) {
                cli.usage(System.out);
                return;
            }
            System.exit(new Main(options).runAll() ? 0 : 1);
        } catch (CommandLine.ParameterException | IllegalArgumentException e) {
            System.err.println("error: " + e.getMessage());
            System.exit(2);
        }
    }

    private boolean runAll() throws IOException {
        List<Workload> workloads = Catalog.select(options.workloads);
        if (options.runs < 1 || options.seconds <= 0 || options.scheduleSeconds <= 0) {
            throw new IllegalArgumentException("--runs, --seconds and --schedule-seconds must be above zero");
        }
        Disk.requireReal(Files.createDirectories(options.data));
        // An interrupted benchmark must not leave a broker behind.
        Runtime.getRuntime().addShutdownHook(
                new Thread(() -> ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly)));

        for (int run = 1; run <= options.runs; run++) {
            report.addDisk(Disk.ceiling(options.data));
            for (Workload workload : workloads) {
                for (Broker broker : options.brokers) {
                    runOne(workload, broker, "run %d/%d, %s on %s".formatted(run, options.runs, workload.name(), broker));
                }
            }
        }
        System.out.print(report.markdown());
        return report.allCounted();
    }

    private void runOne(Workload workload, Broker broker, String title) throws IOException {
        Path folder = Files.createTempDirectory(options.data, broker + "-");
        var timing = new Timing(broker.onJvm() ? options.jvmWarmup : options.warmup, options.seconds,
                options.scheduleSeconds);
        try (var process = BrokerProcess.start(broker, folder)) {
            System.err.println(title + ": pid " + process.pid());
            Sample sample = Trial.run(process, options.urlOptions, timing, workload.script());
            System.err.println("    " + sample);
            report.add(workload.name(), broker, sample);
        } catch (Exception e) {
            String failure = "%s: %s (log and data kept in %s)".formatted(title, e, folder);
            System.err.println("*** FAILED " + failure);
            report.addFailure(failure);
            return;
        }
        delete(folder);
    }

    private static void delete(Path folder) throws IOException {
        try (var paths = Files.walk(folder)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }
}
