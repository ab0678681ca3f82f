package postino.amqp;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Client.prefetch;
import static postino.support.Messages.delivery;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.take;
import static postino.support.Messages.texts;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.JmsTest;
import postino.support.OwnBroker;

@Tag("amqp")
class SharedSubscriptionTest extends JmsTest {
    private MessageConsumer share(Session session, boolean durable, String selector) throws JMSException {
        return durable
                ? session.createSharedDurableConsumer(topic, name, selector)
                : session.createSharedConsumer(topic, name, selector);
    }

    private MessageConsumer share(Connection connection, boolean durable) throws JMSException {
        return share(session(connection), durable, null);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void consumersOnSeveralConnectionsGetEachMessageOnce(boolean durable) throws Exception {
        MessageConsumer first = share(connect(prefetch(0)), durable);
        MessageConsumer second = share(connect(prefetch(0)), durable);
        MessageConsumer plain = consumer(topic);
        send(topic, numbers(0, 10));

        List<Message> received = take(first, 4);
        received.addAll(take(second, 6));
        assertThat(texts(received)).containsExactly(numbers(0, 10));
        assertThat(first.receiveNoWait()).isNull();
        expect(plain, numbers(0, 10));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aClientIdHasSubscriptionsOfItsOwn(boolean durable) throws Exception {
        Connection named = connectAs(name, prefetch(0));
        List<MessageConsumer> own = List.of(share(named, durable), share(named, durable));
        MessageConsumer global = share(connect(), durable);
        send(topic, "a", "b");

        expect(own.get(0), "a");
        expect(own.get(1), "b");
        expect(global, "a", "b");
    }

    @Test
    void whatOneConsumerLeavesGoesToAnother() throws Exception {
        Session leaving = session(connect(), CLIENT_ACKNOWLEDGE);
        MessageConsumer first = share(leaving, false, null);
        send(topic, "parcel");
        next(first);
        MessageConsumer heir = share(connect(), false);
        leaving.close();
        assertThat(delivery(next(heir))).isEqualTo("parcel x2");
    }

    @Test
    void oneThatIsNotDurableEndsWithItsLastConsumer() throws Exception {
        MessageConsumer first = share(connect(), false);
        send(topic, "unread");
        first.close();
        MessageConsumer second = share(connect(), false);
        send(topic, "new");
        expect(second, "new");
    }

    @Test
    @OwnBroker
    void aDurableOneKeepsItsSelectorAndMessagesAcrossAKill() throws Exception {
        share(session(connect()), true, "n > 1").close();
        send(topic, "1", "2");
        broker.killAndRestart();
        send(topic, "0", "3");
        expect(share(session(connect()), true, "n > 1"), "2", "3");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void otherTermsAreRefusedWhileItIsInUse(boolean durable) throws Exception {
        MessageConsumer first = share(connect(), durable);
        assertThatThrownBy(() -> share(session(connect()), durable, "n = 1")).hasMessageContaining("in use");
        send(topic, "undisturbed");
        expect(first, "undisturbed");
    }

    @Test
    void aDurableOneIsRemovedOnlyOnceNobodyUsesIt() throws Exception {
        MessageConsumer user = share(connect(), true);
        send(topic, "dropped");
        Session other = session(connect());
        assertThatThrownBy(() -> other.unsubscribe(name)).hasMessageContaining("in use");
        user.close();
        other.unsubscribe(name);
        assertThatThrownBy(() -> other.unsubscribe(name)).isInstanceOf(InvalidDestinationException.class);
        assertThat(share(connect(), true).receiveNoWait()).isNull();
    }
}
