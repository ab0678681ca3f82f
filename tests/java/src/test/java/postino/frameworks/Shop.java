package postino.frameworks;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.jms.ConnectionFactoryUnwrapper;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;

/** A Spring Boot application that knows nothing of its broker. Its destinations start with the property "shop". */
@SpringBootConfiguration
@EnableAutoConfiguration
class Shop {
    static final int PACKERS = 4;

    final BlockingQueue<String> news = new LinkedBlockingQueue<>();
    private final CountDownLatch allPackersBusy = new CountDownLatch(PACKERS);

    @JmsListener(destination = "${shop}.questions")
    String answer(String question) {
        return "re: " + question;
    }

    /** Multiples of ten fail once, after their invoice is sent: the transaction has to take it back. */
    @JmsListener(destination = "${shop}.orders", concurrency = PACKERS + "-" + PACKERS)
    void pack(TextMessage order, Session session) throws JMSException, InterruptedException {
        allPackersBusy.countDown();
        allPackersBusy.await();
        try (MessageProducer producer = session.createProducer(order.getJMSReplyTo())) {
            producer.send(session.createTextMessage(order.getText()));
        }
        if (order.getText().endsWith("0") && !order.getJMSRedelivered()) {
            throw new IllegalStateException("out of tape");
        }
    }

    @JmsListener(id = "news", destination = "${shop}", subscription = "news", containerFactory = "durable")
    void read(String headline) {
        news.add(headline);
    }

    @Bean
    static DefaultJmsListenerContainerFactory durable(ConnectionFactory connections, @Value("${shop}") String clientId) {
        DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
        // A client id needs a connection that is not shared.
        factory.setConnectionFactory(ConnectionFactoryUnwrapper.unwrap(connections));
        factory.setSubscriptionDurable(true);
        factory.setClientId(clientId);
        return factory;
    }
}
