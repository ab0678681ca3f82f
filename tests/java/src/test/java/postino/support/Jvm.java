package postino.support;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Java programs in processes of their own. */
public final class Jvm {
    /** The command line, tuned for a quick start. */
    public static List<String> command(String classpath, String... mainAndArguments) {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        Stream<String> jvm = Stream.of(java, "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath);
        return Stream.concat(jvm, Stream.of(mainAndArguments)).toList();
    }

    private Jvm() {}
}
