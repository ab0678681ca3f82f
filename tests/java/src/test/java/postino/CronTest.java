package postino;

import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_CRON;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.produceWith;
import static postino.support.Messages.text;

import jakarta.jms.Message;
import jakarta.jms.Session;
import java.time.LocalTime;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import postino.support.Await;
import postino.support.JmsTest;
import postino.support.OwnBroker;

/** Waits for the turn of a minute, so it runs beside the other classes. */
@Execution(ExecutionMode.CONCURRENT)
class CronTest extends JmsTest {
    @Test
    @OwnBroker
    @Timeout(120)
    void aCronEntryFiresAtTheTurnOfTheMinuteEvenAfterAKill() throws Exception {
        Session session = session(connect());
        int farMinute = (LocalTime.now().getMinute() + 30) % 60;
        produceWith(session, queue, "in half an hour", Map.of(AMQ_SCHEDULED_CRON, farMinute + " * * * *"));
        Message sent = produceWith(session, queue, "every minute", Map.of(AMQ_SCHEDULED_CRON, "* * * * *"));
        broker.killAndRestart();

        Message fired = consumer(queue).receive(60_000 + Await.PATIENCE_MS);
        assertThat(fired).isNotNull();
        assertThat(System.currentTimeMillis() / 60_000).as("the minute").isGreaterThan(sent.getJMSTimestamp() / 60_000);
        assertThat(text(fired)).isEqualTo("every minute");
        assertThat(fired.propertyExists(AMQ_SCHEDULED_CRON)).isFalse();
    }
}
