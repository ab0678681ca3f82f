package postino.bench.workload;

import java.util.Optional;
import postino.bench.broker.Contestant;
import postino.bench.broker.Protocol;
import postino.bench.measure.Disk;
import postino.bench.trial.Trial;

/** What a workload does, and where it can be done. */
public interface Script extends Trial.Play {
    default boolean suits(Contestant contestant, Protocol protocol) {
        return protocol == Protocol.JMS;
    }

    default boolean needsFreshBroker() {
        return false;
    }

    /** A load to warm the broker up on first, for a script that has no steady state of its own. */
    default Optional<Trial.Play> rehearsal() {
        return Optional.empty();
    }

    /** The synced write that bounds it, if one does. */
    default Optional<Disk.Write> diskWrite() {
        return Optional.empty();
    }

    /** The same load on a fixed schedule, if its latency can be measured so. */
    default Optional<Trial.Play> paced(double deliveriesASecond) {
        return Optional.empty();
    }
}
