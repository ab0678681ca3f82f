package postino.bench.workload;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.ArrayList;
import java.util.List;
import postino.bench.trial.Ledger;
import postino.bench.trial.Trial;

/** A temporary queue for each request, as Spring's sendAndReceive makes. A round trip is two deliveries. */
record RequestReply(int requesters, int bodyBytes) implements Script {
    private static final int REQUEST = 0;
    private static final int REPLY = 1;

    @Override
    public void run(Trial trial) throws Exception {
        Ledger ledger = trial.openLedger(bodyBytes, 2);
        respond(trial, ledger);
        List<Trial.Step> steps = new ArrayList<>();
        for (int i = 0; i < requesters; i++) {
            steps.add(requester(trial, ledger));
        }
        trial.repeat(steps);
        trial.measureSteady(1);
    }

    private static void respond(Trial trial, Ledger ledger) throws JMSException {
        Session session = trial.clients.session();
        MessageProducer producer = producer(session, null);
        trial.listen(session.createConsumer(session.createQueue(trial.name)), request -> {
            int number = ledger.numberOf(request);
            ledger.deliver(number, REQUEST);
            producer.send(request.getJMSReplyTo(), ledger.message(session, number));
        });
    }

    private static Trial.Step requester(Trial trial, Ledger ledger) throws JMSException {
        Session session = trial.clients.session();
        MessageProducer producer = producer(session, session.createQueue(trial.name));
        return () -> {
            TemporaryQueue replies = session.createTemporaryQueue();
            try (MessageConsumer consumer = session.createConsumer(replies)) {
                Message request = ledger.message(session, ledger.issue());
                request.setJMSReplyTo(replies);
                producer.send(request);
                ledger.deliver(ledger.numberOf(consumer.receive()), REPLY);
            }
            replies.delete();
        };
    }

    private static MessageProducer producer(Session session, Queue queue) throws JMSException {
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        return producer;
    }
}
