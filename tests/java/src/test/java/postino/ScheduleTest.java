package postino;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_CRON;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_DELAY;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_PERIOD;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_REPEAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Await.eventually;
import static postino.support.Client.SYNC_SENDS;
import static postino.support.Messages.expect;
import static postino.support.Messages.next;
import static postino.support.Messages.produceWith;
import static postino.support.Messages.texts;
import static postino.support.Messages.untilEnd;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import postino.support.Await;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;
import postino.support.OwnBroker;

/** Only "not before" is asserted of a time: how soon after is a matter for the benchmarks. */
class ScheduleTest extends JmsTest {
    private static final long AN_HOUR = 3_600_000;

    private Message schedule(Destination destination, String text, Map<String, ?> properties) throws JMSException {
        return produceWith(session(connect()), destination, text, properties);
    }

    private static void assertNotBefore(long epochMs) {
        assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(epochMs);
    }

    @Test
    void aDelayedMessageComesAfterItsTimeWithoutItsSchedule() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Message sent = schedule(queue, "later", Map.of(AMQ_SCHEDULED_DELAY, 1500L, "colour", "red"));
        send(queue, "now");

        Message fired = expect(consumer, "now", "later").get(1);
        assertNotBefore(sent.getJMSTimestamp() + 1500);
        assertThat(fired.getStringProperty("colour")).isEqualTo("red");
        assertThat(fired.propertyExists(AMQ_SCHEDULED_DELAY)).isFalse();
        assertThat(fired.getStringProperty("scheduledJobId")).isNotEmpty();
    }

    @Test
    void theEarlierTimeComesFirst() throws Exception {
        schedule(queue, "in an hour", Map.of(AMQ_SCHEDULED_DELAY, AN_HOUR));
        schedule(queue, "soon", Map.of(AMQ_SCHEDULED_DELAY, 100));
        MessageConsumer consumer = consumer(queue);
        expect(consumer, "soon");
        send(queue, "end");
        expect(consumer, "end");
    }

    @Test
    void aTopicIsHeardByWhoeverSubscribesWhenItFires() throws Exception {
        Session session = session(connect());
        produceWith(session, topic, "later", Map.of(AMQ_SCHEDULED_DELAY, 1500L));
        expect(session.createConsumer(topic), "later");
    }

    @Test
    void repeatsComeAPeriodApartEachWithItsOwnId() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Message sent = schedule(queue, "tick",
                Map.of(AMQ_SCHEDULED_DELAY, 100L, AMQ_SCHEDULED_PERIOD, 200L, AMQ_SCHEDULED_REPEAT, 2));
        List<Message> ticks = expect(consumer, "tick", "tick", "tick");
        assertNotBefore(sent.getJMSTimestamp() + 100 + 2 * 200);
        assertThat(ticks).extracting(Message::getJMSMessageID).doesNotHaveDuplicates();

        schedule(queue, "end", Map.of(AMQ_SCHEDULED_DELAY, 700L));
        expect(consumer, "end");
    }

    @Test
    void theTimeToLiveStartsWhenItFires() throws Exception {
        Session session = session(connect());
        Message message = session.createTextMessage("fresh");
        message.setLongProperty(AMQ_SCHEDULED_DELAY, 500);
        session.createProducer(queue).send(message, PERSISTENT, 4, AN_HOUR);
        assertThat(next(consumer(queue)).getJMSExpiration()).isGreaterThanOrEqualTo(message.getJMSExpiration() + 500);
    }

    @Test
    void aMessageThatHasFiredIsNotScheduledAgain() throws Exception {
        schedule(queue, "at once", Map.of(AMQ_SCHEDULED_DELAY, AN_HOUR, "scheduledJobId", "earlier"));
        assertThat(texts(drain(queue))).containsExactly("at once");
    }

    @Test
    void aScheduleObeysItsTransactionAndStartsAtTheCommit() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Session session = transacted(connect(SYNC_SENDS));
        produceWith(session, queue, "discarded", Map.of(AMQ_SCHEDULED_DELAY, 1L));
        session.rollback();
        Message kept = produceWith(session, queue, "kept", Map.of(AMQ_SCHEDULED_DELAY, 400L));
        Await.clockPast(kept.getJMSTimestamp() + 400);

        long commit = System.currentTimeMillis();
        session.commit();
        expect(consumer, "kept");
        assertNotBefore(commit + 400);
    }

    private void assertRefused(String property, Object value) throws JMSException {
        assertThatThrownBy(() -> schedule(queue, "bad", Map.of(property, value))).isInstanceOf(JMSException.class);
        assertThat(drain(queue)).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {AMQ_SCHEDULED_DELAY, AMQ_SCHEDULED_PERIOD, AMQ_SCHEDULED_CRON})
    void nonsenseIsRefusedAtTheSend(String property) throws Exception {
        assertRefused(property, "soon");
    }

    @ParameterizedTest
    @ValueSource(strings = {AMQ_SCHEDULED_DELAY, AMQ_SCHEDULED_PERIOD})
    @DiffersFromActiveMq("delivers at once")
    void aNegativeTimeIsRefusedAtTheSend(String property) throws Exception {
        assertRefused(property, -1L);
    }

    @Test
    @OwnBroker
    void eachScheduleFiresOnceAcrossKills() throws Exception {
        schedule(queue, "before the kill", Map.of(AMQ_SCHEDULED_DELAY, 1L));
        eventually(() -> assertThat(counters(queue).waiting()).isOne());
        schedule(queue, "in an hour", Map.of(AMQ_SCHEDULED_DELAY, AN_HOUR));
        schedule(queue, "while down", Map.of(AMQ_SCHEDULED_DELAY, 500L));
        broker.kill();
        Await.clockPast(System.currentTimeMillis() + 500);
        broker.start();
        eventually(() -> assertThat(counters(queue).waiting()).isEqualTo(2));
        schedule(queue, "end", Map.of(AMQ_SCHEDULED_DELAY, 500L));
        broker.killAndRestart();

        assertThat(texts(untilEnd(consumer(queue)))).containsExactly("before the kill", "while down");
    }
}
