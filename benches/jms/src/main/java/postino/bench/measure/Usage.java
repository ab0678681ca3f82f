package postino.bench.measure;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** What /proc says of a process: CPU seconds so far, the part spent by JIT compilers, and resident memory. */
public record Usage(double cpu, double compiling, double residentMb) {
    private static final double TICKS_A_SECOND = 100;

    public static Usage of(long pid) throws IOException {
        Path process = Path.of("/proc", Long.toString(pid));
        double cpu = cpuSeconds(Files.readString(process.resolve("stat")));
        String residentKib = Files.readString(process.resolve("status")).split("VmRSS:\\s*| kB\nRssAnon")[1];
        return new Usage(cpu, compilerSeconds(process), Long.parseLong(residentKib) * 1024 / 1e6);
    }

    /** CPU seconds that a process would still spend once fully warm. */
    double working() {
        return cpu - compiling;
    }

    private static double compilerSeconds(Path process) throws IOException {
        double seconds = 0;
        try (var threads = Files.newDirectoryStream(process.resolve("task"))) {
            for (Path thread : threads) {
                try {
                    String stat = Files.readString(thread.resolve("stat"));
                    seconds += stat.contains(" CompilerThre") ? cpuSeconds(stat) : 0;
                } catch (IOException ended) {
                    // Pool threads come and go; compiler threads stay.
                }
            }
        }
        return seconds;
    }

    /** User plus system time. Fields are counted from the end of the name, which may hold spaces. */
    private static double cpuSeconds(String stat) {
        String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ");
        return (Long.parseLong(fields[11]) + Long.parseLong(fields[12])) / TICKS_A_SECOND;
    }
}
