package postino.bench.workload;

import static postino.bench.workload.Sending.*;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Every workload and group of workloads. */
public final class Catalog {
    private static final int KIB = 1024;
    private static final Map<String, List<Workload>> BY_NAME = new LinkedHashMap<>();

    static {
        group("core",
                new Workload("durable-1", new Flow(1, DURABLE, KIB, new Route.Queue(1))),
                new Workload("durable-32", new Flow(32, DURABLE, KIB, new Route.Queue(4))),
                new Workload("transacted", new Flow(4, transacted(100), KIB, new Route.Queue(4), 100)),
                new Workload("transient", new Flow(1, TRANSIENT, 256, new Route.Queue(1))),
                new Workload("idle", new Idle()));
        group("features",
                new Workload("xa-16", new Flow(16, XA, KIB, new Route.Queue(4))),
                new Workload("request-reply", new RequestReply(4, 256)),
                new Workload("wildcards-10000", new Flow(1, TRANSIENT, 256, new Route.Wildcards(10_000))),
                new Workload("groups-100000", new Flow(1, TRANSIENT, 256, new Route.Groups(4, 100_000))),
                new Workload("scheduled-100000", new Scheduled(16, 256, 100_000)));
        group("shapes",
                new Workload("fanout-10", new Flow(2, transacted(50), KIB, new Route.Fanout(10))),
                new Workload("selectors-1000", new Flow(1, TRANSIENT, 256, new Route.Selectors(1_000))),
                new Workload("large-256k", new Flow(2, DURABLE, 256 * KIB, new Route.Queue(2))));
    }

    private Catalog() {}

    private static void group(String name, Workload... workloads) {
        BY_NAME.put(name, List.of(workloads));
        for (Workload workload : workloads) {
            BY_NAME.put(workload.name(), List.of(workload));
        }
    }

    public static List<Workload> select(List<String> names) {
        for (String name : names) {
            if (!BY_NAME.containsKey(name)) {
                throw new IllegalArgumentException("no workload is called " + name + "; choose from " + BY_NAME.keySet());
            }
        }
        return names.stream().flatMap(name -> BY_NAME.get(name).stream()).distinct().toList();
    }

    /** For the help text. */
    public static final class Names implements Iterable<String> {
        @Override
        public Iterator<String> iterator() {
            return BY_NAME.keySet().iterator();
        }
    }
}
