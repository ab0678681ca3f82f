package postino.bench.workload;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import postino.bench.measure.Sample;
import postino.bench.trial.Ledger;
import postino.bench.trial.Trial;

/**
 * Producers, each on its own connection, send as fast as the consumers keep up.
 *
 * @param receivesPerCommit 0 for consumers that acknowledge automatically
 */
record Flow(int producers, Sending sending, int bodyBytes, Route route, int receivesPerCommit) implements Trial.Script {
    private static final int MOST_CONSUMER_CONNECTIONS = 10;
    /** The client walks a session's consumers for each message, so a long list would make it the bottleneck. */
    private static final int MOST_CONSUMERS_A_SESSION = 20;

    Flow(int producers, Sending sending, int bodyBytes, Route route) {
        this(producers, sending, bodyBytes, route, 0);
    }

    @Override
    public Sample run(Trial trial) throws Exception {
        Ledger ledger = trial.openLedger(bodyBytes, route.copies());
        subscribe(trial, ledger);
        List<Trial.Step> steps = new ArrayList<>();
        for (int i = 0; i < producers; i++) {
            steps.add(producer(trial, ledger));
        }
        return trial.measureSteady(steps, route.keys() * route.copies());
    }

    private void subscribe(Trial trial, Ledger ledger) throws JMSException {
        int connections = Math.min(route.consumers(), MOST_CONSUMER_CONNECTIONS);
        int mode = receivesPerCommit > 0 ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE;
        for (int first = 0; first < connections; first++) {
            Connection connection = trial.clients.connect();
            Session session = null;
            for (int consumer = first; consumer < route.consumers(); consumer += connections) {
                if (consumer / connections % MOST_CONSUMERS_A_SESSION == 0) {
                    session = connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
                }
                trial.listen(route.subscribe(session, consumer), handler(ledger, session, consumer));
            }
        }
    }

    private Trial.Handler handler(Ledger ledger, Session session, int consumer) {
        var received = new int[1];
        return message -> {
            int number = ledger.numberOf(message);
            if (!route.reaches(number, consumer)) {
                throw new IllegalStateException("message %d strayed to consumer %d".formatted(number, consumer));
            }
            ledger.deliver(number, consumer % route.copies());
            if (receivesPerCommit > 0 && ++received[0] % receivesPerCommit == 0) {
                session.commit();
            }
        };
    }

    private Trial.Step producer(Trial trial, Ledger ledger) throws JMSException {
        Sending.Sender sender = sending.open(trial.clients);
        Session session = sender.session();
        MessageProducer producer = session.createProducer(route.destination(session));
        producer.setDeliveryMode(sender.deliveryMode());
        Trial.Step sendOne = () -> {
            int number = ledger.issue();
            route.send(session, producer, ledger.message(session, number), number % route.keys());
        };
        return () -> {
            ledger.awaitRoom();
            sender.unit().perform(sendOne);
        };
    }
}
