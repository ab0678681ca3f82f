package postino;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Messages.deliveries;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.numbers;
import static postino.support.Messages.produce;
import static postino.support.Messages.take;
import static postino.support.Messages.text;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;
import postino.support.OwnBroker;

class DurableSubscriptionTest extends JmsTest {
    private static final String SUBSCRIPTION = "news";
    /** Passes every selector used here. */
    private static final String MARKER = "999999";

    /** Subscribes and goes away. */
    private void register(String clientId, Topic source, String selector, boolean noLocal) throws JMSException {
        Connection connection = connectAs(clientId);
        session(connection).createDurableSubscriber(source, SUBSCRIPTION, selector, noLocal);
        connection.close();
    }

    private void register() throws JMSException {
        register(name, topic, null, false);
    }

    /** Comes back, consumes all that was kept, and goes away. */
    private List<String> collect(String clientId, Topic source, String selector, boolean noLocal) throws JMSException {
        Connection connection = connectAs(clientId);
        MessageConsumer subscriber = session(connection).createDurableSubscriber(source, SUBSCRIPTION, selector, noLocal);
        send(source, MARKER);
        List<String> kept = new ArrayList<>();
        for (String text; !(text = text(next(subscriber))).equals(MARKER); ) {
            kept.add(text);
        }
        connection.close();
        return kept;
    }

    private List<String> collect() throws JMSException {
        return collect(name, topic, null, false);
    }

    @Test
    void whatWasMissedArrivesOnceAndInOrder() throws Exception {
        send(topic, "too early");
        register();
        send(topic, numbers(0, 2500));
        assertThat(collect()).containsExactly(numbers(0, 2500));
        assertThat(collect()).isEmpty();
    }

    @Test
    void theSelectorAppliesWhileAway() throws Exception {
        register(name, topic, "n > 7", false);
        send(topic, numbers(0, 10));
        assertThat(collect(name, topic, "n > 7", false)).containsExactly("8", "9");
    }

    @Test
    void oneNameUnderTwoClientIdsIsTwoSubscriptions() throws Exception {
        register();
        send(topic, "first");
        register(name + "-other", topic, null, false);
        send(topic, "second");

        assertThat(collect()).containsExactly("first", "second");
        assertThat(collect(name + "-other", topic, null, false)).startsWith("second");
    }

    @Test
    void aNewSelectorStartsAfresh() throws Exception {
        register(name, topic, "n > 0", false);
        send(topic, "5");
        assertThat(collect(name, topic, "n > 1", false)).isEmpty();
    }

    @Test
    void aNewTopicStartsAfreshAndLeavesTheOldOne() throws Exception {
        Topic other = topic(".other");
        register();
        send(topic, "old topic, before");
        register(name, other, null, false);
        send(topic, "old topic, after");
        send(other, "new topic");
        assertThat(collect(name, other, null, false)).containsExactly("new topic");
    }

    @Test
    void aChangeOfNoLocalStartsAfresh() throws Exception {
        register();
        send(topic, "before");
        assertThat(collect(name, topic, null, true)).isEmpty();
    }

    @Test
    void noLocalHidesTheSubscribersOwnMessages() throws Exception {
        Session session = session(connectAs(name));
        MessageConsumer subscriber = session.createDurableSubscriber(topic, SUBSCRIPTION, null, true);
        produce(session, topic, "own");
        send(topic, "foreign");
        expect(subscriber, "foreign");
    }

    @Test
    void unsubscribingDropsTheBacklog() throws Exception {
        register();
        send(topic, "before");
        Connection connection = connectAs(name);
        session(connection).unsubscribe(SUBSCRIPTION);
        connection.close();
        send(topic, "after");
        assertThat(collect()).isEmpty();
    }

    @Test
    void unsubscribingAnUnknownNameIsAnInvalidDestination() throws Exception {
        register(name + "-other", topic, null, false);
        Session session = session(connectAs(name));
        assertThatThrownBy(() -> session.unsubscribe(SUBSCRIPTION)).isInstanceOf(InvalidDestinationException.class);
    }

    @Test
    void aSubscriptionInUseRefusesASecondConsumerAndRemoval() throws Exception {
        Connection connection = connectAs(name);
        MessageConsumer subscriber = session(connection).createDurableSubscriber(topic, SUBSCRIPTION);
        Session other = session(connection);

        assertThatThrownBy(() -> other.createDurableSubscriber(topic, SUBSCRIPTION)).isExactlyInstanceOf(JMSException.class);
        assertThatThrownBy(() -> other.createDurableSubscriber(topic, SUBSCRIPTION, "n = 1", false))
                .isExactlyInstanceOf(JMSException.class);
        assertThatThrownBy(() -> other.unsubscribe(SUBSCRIPTION)).isExactlyInstanceOf(JMSException.class);
        send(topic, "undisturbed");
        expect(subscriber, "undisturbed");
    }

    @Test
    void aTemporaryTopicTakesNoDurableSubscription() throws Exception {
        Session session = session(connectAs(name));
        Topic temporary = session.createTemporaryTopic();
        assertThatThrownBy(() -> session.createDurableSubscriber(temporary, SUBSCRIPTION)).isInstanceOf(JMSException.class);
    }

    @Test
    void whatWasSeenButNotAcknowledgedComesBackFlagged() throws Exception {
        register();
        send(topic, "done", "seen", "prefetched");
        Connection connection = connectAs(name);
        MessageConsumer subscriber = session(connection, CLIENT_ACKNOWLEDGE).createDurableSubscriber(topic, SUBSCRIPTION);
        next(subscriber).acknowledge();
        expect(subscriber, "seen");
        connection.close();

        MessageConsumer again = session(connectAs(name)).createDurableSubscriber(topic, SUBSCRIPTION);
        assertThat(deliveries(take(again, 2))).containsExactly("seen x2", "prefetched x1");
    }

    @Test
    @OwnBroker
    void eachSubscriptionKeepsItsSelectorAndPlaceAcrossAKill() throws Exception {
        register("ahead", topic, null, false);
        register("picky", topic, "n > 1", false);
        send(topic, "1", "2");
        Connection ahead = connectAs("ahead");
        expect(session(ahead).createDurableSubscriber(topic, SUBSCRIPTION), "1", "2");
        ahead.close();
        send(topic, "3");
        broker.killAndRestart();
        send(topic, "0", "4");

        assertThat(collect("picky", topic, "n > 1", false)).containsExactly("2", "3", "4");
        assertThat(collect("ahead", topic, null, false)).startsWith("3", "0", "4");
    }

    @Test
    @OwnBroker
    void aConfirmedSubscribeAndUnsubscribeSurviveAKill() throws Exception {
        register("leaver", topic, null, false);
        send(topic, "dropped");
        session(connectAs("leaver")).unsubscribe(SUBSCRIPTION);
        session(connectAs(name)).createDurableSubscriber(topic, SUBSCRIPTION);
        broker.killAndRestart();

        send(topic, "kept");
        assertThat(collect()).containsExactly("kept");
        Session leaver = session(connectAs("leaver"));
        assertThatThrownBy(() -> leaver.unsubscribe(SUBSCRIPTION)).isInstanceOf(InvalidDestinationException.class);
    }
}
