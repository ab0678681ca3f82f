package postino.frameworks;

import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Await.eventually;
import static postino.support.Client.DEAD_LETTERS;
import static postino.support.Messages.all;
import static postino.support.Messages.numbers;
import static postino.support.Messages.origin;
import static postino.support.Messages.texts;

import java.util.List;
import org.apache.camel.CamelContext;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.LambdaRouteBuilder;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.junit.jupiter.api.Test;
import postino.support.Client;
import postino.support.JmsTest;
import postino.support.Messages;

class CamelTest extends JmsTest {
    private CamelContext start(LambdaRouteBuilder routes) throws Exception {
        CamelContext camel = closeLater(new DefaultCamelContext());
        camel.addComponent("jms", JmsComponent.jmsComponent(Client.factory(broker.url())));
        RouteBuilder.addRoutes(camel, routes);
        camel.start();
        return camel;
    }

    @Test
    void requestsAreAnsweredOnTemporarySharedAndExclusiveQueues() throws Exception {
        ProducerTemplate client = start(routes -> routes.from("jms:" + name + "?concurrentConsumers=2")
                .transform().simple("re: ${body}"))
                .createProducerTemplate();
        for (String replies : List.of("", "&replyTo=" + name + ".shared", "&replyToType=Exclusive&replyTo=" + name + ".own")) {
            for (String question : numbers(0, 5)) {
                assertThat(client.requestBody("jms:" + name + "?receiveTimeout=50" + replies, question))
                        .isEqualTo("re: " + question);
            }
        }
    }

    @Test
    void aTransactedRouteTakesBackTheSendsOfAFailedAttempt() throws Exception {
        start(routes -> routes.from("jms:" + name + "?transacted=true")
                .to("jms:" + name + ".output?transacted=true")
                .filter().simple("${body} == 'shaky' && ${header.JMSRedelivered} == false || ${body} == 'poison'")
                .throwException(IllegalStateException.class, "cannot handle ${body}"));
        send(queue, "sound", "shaky", "poison");

        eventually(() -> assertThat(counters(queue).dequeued()).isEqualTo(3));
        assertThat(texts(drain(queue(".output")))).containsExactlyInAnyOrder("sound", "shaky");
        assertThat(all(session(connect()).createBrowser(DEAD_LETTERS)))
                .filteredOn(dead -> queue.equals(origin(dead)))
                .extracting(Messages::text)
                .containsExactly("poison");
    }
}
