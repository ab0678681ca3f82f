package postino.bench.broker;

import java.io.File;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** ActiveMQ Classic as its distribution configures it, less the parts that only cost it time here. */
public final class ActiveMqServer {
    private ActiveMqServer() {}

    public static void main(String[] args) throws Exception {
        var data = new File(args[0]);
        var store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File(data, "kahadb"));
        store.setJournalDiskSyncStrategy("always");

        var broker = new BrokerService();
        broker.setDataDirectoryFile(data);
        broker.setPersistenceAdapter(store);
        broker.setSchedulerSupport(true);
        // An MBean for each destination and subscription would slow the workloads that make many.
        broker.setUseJmx(false);
        // The store is thrown away, so a tidy stop is not worth waiting for.
        broker.setUseShutdownHook(false);
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70);
        TransportConnector connector =
                broker.addConnector("tcp://127.0.0.1:0?maximumConnections=1000&wireFormat.maxFrameSize=104857600");
        broker.start();

        System.out.println("listen tcp://127.0.0.1:" + connector.getServer().getSocketAddress().getPort());
        broker.waitUntilStopped();
    }
}
