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
import postino.bench.measure.Sample;
import postino.bench.trial.Ledger;
import postino.bench.trial.Trial;

/** A temporary queue for each request, as Spring's sendAndReceive makes. A round trip is two deliveries. */
record RequestReply(int requesters, int bodyBytes) implements Trial.Script {
    private static final int REQUEST = 0;
    private static final int REPLY = 1;

    @Override
    public Sample run(Trial trial) throws Exception {
        Ledger ledger = trial.openLedger(bodyBytes, 2);
        respond(trial, ledger);
        List<Trial.Step> steps = new ArrayList<>();
        for (int i = 0; i < requesters; i++) {
            steps.add(requester(trial.clients.session(), ledger));
        }
        return trial.measureSteady(steps, 1);
    }

    private static void respond(Trial trial, Ledger ledger) throws JMSException {
        Session session = trial.clients.session();
        MessageProducer producer = producer(session, null);
        trial.listen(session.createConsumer(requests(session)), request -> {
            int number = ledger.numberOf(request);
            ledger.deliver(number, REQUEST);
            producer.send(request.getJMSReplyTo(), ledger.message(session, number));
        });
    }

    private static Trial.Step requester(Session session, Ledger ledger) throws JMSException {
        MessageProducer producer = producer(session, requests(session));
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

    private static Queue requests(Session session) throws JMSException {
        return session.createQueue("bench");
    }

    private static MessageProducer producer(Session session, Queue queue) throws JMSException {
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        return producer;
    }
}
