package postino.bench;

import picocli.CommandLine;

/** Reads the command line. Progress goes to stderr and the report to stdout. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        var options = new Options();
        var cli = new CommandLine(options).setCaseInsensitiveEnumValuesAllowed(true);
        // An interrupted benchmark must not leave a broker behind.
        Runtime.getRuntime().addShutdownHook(
                new Thread(() -> ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly)));
        try {
            if (cli.parseArgs(args).isUsageHelpRequested()) {
                cli.usage(System.out);
                return;
            }
            System.exit(new Contest(options, String.join(" ", args)).run() ? 0 : 1);
        } catch (CommandLine.ParameterException | IllegalArgumentException e) {
            System.err.println("error: " + e.getMessage());
            System.exit(2);
        }
    }
}
