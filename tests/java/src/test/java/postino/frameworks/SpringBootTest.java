package postino.frameworks;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.event;
import static postino.support.Await.eventually;
import static postino.support.Counters.enqueued;
import static postino.support.Messages.numbers;
import static postino.support.Messages.text;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import postino.support.Await;
import postino.support.JmsTest;
import postino.support.OpenWireOnly;

@OpenWireOnly("Spring Boot's starter for ActiveMQ")
class SpringBootTest extends JmsTest {
    private ConfigurableApplicationContext start(boolean pooled) {
        return closeLater(new SpringApplicationBuilder(Shop.class)
                .properties("spring.activemq.broker-url=" + broker.url(), "spring.activemq.pool.enabled=" + pooled)
                .properties("shop=" + name, "spring.main.banner-mode=off")
                .run());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theShopWorksWithACachingOrAPooledFactory(boolean pooled) throws Exception {
        ConfigurableApplicationContext shop = start(pooled);
        assertThat(shop.getBean(ConnectionFactory.class))
                .isInstanceOf(pooled ? JmsPoolConnectionFactory.class : CachingConnectionFactory.class);
        JmsTemplate jms = shop.getBean(JmsTemplate.class);
        jms.setReceiveTimeout(Await.PATIENCE_MS);

        questionsAreAnswered(jms);
        eachOrderIsInvoicedOnce(jms);

        eventually(() -> assertThat(counters(topic).consumers()).isOne());
        jms.convertAndSend(topic, "open");
        assertThat(event(shop.getBean(Shop.class).news)).isEqualTo("open");
        shop.close();
        send(topic, "while closed");
        assertThat(event(start(pooled).getBean(Shop.class).news)).isEqualTo("while closed");
    }

    private void questionsAreAnswered(JmsTemplate jms) {
        for (String question : numbers(0, 20)) {
            Message answer = jms.sendAndReceive(queue(".questions"), session -> session.createTextMessage(question));
            assertThat(text(answer)).isEqualTo("re: " + question);
        }
    }

    private void eachOrderIsInvoicedOnce(JmsTemplate jms) throws Exception {
        Queue orders = queue(".orders");
        Queue invoices = queue(".invoices");
        eventually(() -> assertThat(counters(orders).consumers()).isEqualTo(Shop.PACKERS));
        for (String number : numbers(1, 21)) {
            jms.convertAndSend(orders, number, order -> {
                order.setJMSReplyTo(invoices);
                return order;
            });
        }
        awaitCounters(orders, enqueued(20).dequeued(20).consumers(Shop.PACKERS));
        assertThat(Stream.generate(() -> jms.receiveAndConvert(invoices)).limit(20))
                .containsExactlyInAnyOrder((Object[]) numbers(1, 21));
        assertThat(counters(invoices).enqueued()).isEqualTo(20);
    }
}
