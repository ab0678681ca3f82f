package postino;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.assertj.core.api.Assertions.assertThat;
import static postino.support.Messages.all;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import postino.support.Client;
import postino.support.DiffersFromActiveMq;
import postino.support.JmsTest;

/** What a selector makes of one message. */
class SelectorTest extends JmsTest {
    private Session session;
    private Message message;

    @BeforeEach
    void sendTheSample() throws JMSException {
        session = session(connect());
        message = session.createTextMessage("sample");
        message.setBooleanProperty("yes", true);
        message.setBooleanProperty("no", false);
        message.setByteProperty("b", (byte) 5);
        message.setShortProperty("s", (short) 5);
        message.setIntProperty("i", 5);
        message.setLongProperty("l", 5);
        message.setFloatProperty("f", 5);
        message.setDoubleProperty("d", 5);
        message.setLongProperty("big", (1L << 53) + 1);
        message.setStringProperty("city", "Roma");
        message.setStringProperty("later", "Torino");
        message.setStringProperty("digits", "5");
        message.setStringProperty("odd", "it's 100%_é\nok");
        message.setStringProperty("$a_1", "x");
        message.setStringProperty("JMSXGroupID", "group");
        message.setJMSCorrelationID("thread");
        message.setJMSType("invoice");
        message.setJMSReplyTo(Client.queue("replies"));
        session.createProducer(queue).send(message, PERSISTENT, 7, 0);
    }

    private boolean selects(String selector) throws JMSException {
        return !all(session.createBrowser(queue, selector)).isEmpty();
    }

    /** Unknown differs from false in that its negation does not select either. */
    private String truthOf(String selector) throws JMSException {
        return selects(selector) ? "true" : selects("NOT (" + selector + ")") ? "false" : "unknown";
    }

    private void assertAllAre(String truth, String... selectors) throws JMSException {
        Map<String, String> wrong = new LinkedHashMap<>();
        for (String selector : selectors) {
            String found = truthOf(selector);
            if (!found.equals(truth)) {
                wrong.put(selector, found);
            }
        }
        assertThat(wrong).as("selectors that should be " + truth).isEmpty();
    }

    @Test
    void numbersStringsAndBooleansCompare() throws Exception {
        assertAllAre("true", "i = 5", "i <> 4", "i < 6", "i <= 5", "i > 4", "i >= 5", "city = 'Roma'", "city <> 'roma'",
                "yes = TRUE", "no <> TRUE", "yes", "NOT no", "TRUE", "$a_1 = 'x'");
        assertAllAre("false", "i = 4", "i <> 5", "i < 5", "i > 5", "city = 'roma'", "no", "FALSE");
    }

    @Test
    @DiffersFromActiveMq("orders two string properties, which JMS does not allow")
    void stringsHaveNoOrder() throws Exception {
        assertAllAre("false", "city < later", "later < city");
    }

    @Test
    void eachFormOfLiteralIsReadAndCommentsAreSkipped() throws Exception {
        assertAllAre("true", "i = 5L", "i + 26 = 0x1F", "i + 10 = 017", "d = 5.", "d = .5e1", "d = 50E-1", "i > -1",
                "odd LIKE 'it''s%'", "i /* five */ = 5", "i = 5 -- five\n", "i between 1 and 9 aNd yes = true");
    }

    @Test
    void operatorsBindAsInSql() throws Exception {
        assertAllAre("true", "i + 2 * 3 = 11", "(i + 2) * 3 = 21", "i - 2 - 1 = 2", "-i = -5", "+i = 5", "d / 2 = 2.5",
                "10 / i = 2", "i % 2 = 1", "i-l = 0", "city + '!' = 'Roma!'", "yes OR no AND no", "NOT (yes AND no)");
        assertAllAre("false", "(yes OR no) AND no");
    }

    @Test
    void numbersOfDifferentWidthsCompareByValue() throws Exception {
        assertAllAre("true", "b = 5", "s = 5", "b = s", "b = i", "s = l", "i = l", "l = i", "i = f", "l = d", "f = d",
                "i < 5.5", "b + s = 10", "big = 9007199254740993", "big > 9007199254740992");
    }

    @Test
    @DiffersFromActiveMq("compares a byte or short on the right as false, and fails on a float there")
    void theNarrowerNumberMayStandOnTheRight() throws Exception {
        assertAllAre("true", "i = b", "l = s", "5 = b", "d = b");
        // Apart, because ActiveMQ would never end this browse.
        assertAllAre("true", "d = f");
    }

    @Test
    void betweenInAndLike() throws Exception {
        assertAllAre("true", "i BETWEEN 5 AND 5", "i NOT BETWEEN 6 AND 9", "d BETWEEN i - 1 AND 5.5",
                "city IN ('Bari', 'Roma')", "city NOT IN ('Bari')", "city LIKE 'R_m%'", "city LIKE '%Roma%'",
                "city NOT LIKE 'r%'", "odd LIKE '%100!%!_%' ESCAPE '!'", "odd LIKE '%!___ok' ESCAPE '!'");
        assertAllAre("false", "i BETWEEN 6 AND 4", "city IN ('roma')", "city LIKE 'Rom'", "city LIKE 'R.ma'",
                "city LIKE 'Roma_'", "city LIKE 'Rom!_' ESCAPE '!'");
    }

    @Test
    void aMissingPropertyIsUnknown() throws Exception {
        assertAllAre("unknown", "missing = 1", "missing <> 1", "missing > 1", "missing + 1 = 2", "missing",
                "missing BETWEEN 1 AND 2", "missing IN ('a')", "missing NOT IN ('a')", "missing LIKE '%'",
                "missing NOT LIKE 'a'", "CITY = 'Roma'", "missing = 1 AND yes", "missing = 1 OR no");
        assertAllAre("true", "missing IS NULL", "city IS NOT NULL", "missing = 1 OR yes", "yes OR missing = 1");
        assertAllAre("false", "city IS NULL", "missing = 1 AND no", "no AND missing = 1");
    }

    @Test
    @DiffersFromActiveMq("takes a null on the right of = as false, and two nulls as equal")
    void aMissingPropertyIsUnknownOnEitherSide() throws Exception {
        assertAllAre("unknown", "1 = missing", "1 <> missing", "missing = absent");
    }

    @Test
    @DiffersFromActiveMq("binds NOT tighter than a comparison")
    void notAppliesToTheWholeComparison() throws Exception {
        assertAllAre("true", "NOT i = 4");
    }

    @Test
    void unlikeTypesAreNeverEqual() throws Exception {
        assertAllAre("false", "digits = 5", "i = '5'", "yes = 1", "digits > 4");
    }

    @Test
    void stringsConvertOnRequest() throws Exception {
        assertThat(selects("convert_string_expressions:digits = 5")).isTrue();
        assertThat(selects("convert_string_expressions:digits > 10")).isFalse();
    }

    @Test
    void activeMqsFunctionsWork() throws Exception {
        assertAllAre("true", "REGEX('om+a$', city)", "REPLACE(city, '[aeiou]', '_') = 'R_m_'",
                "INLIST(SPLIT('Bari,Roma', ','), city)", "INLIST(MAKELIST('Bari', 'Roma'), city)");
        assertAllAre("false", "REGEX('^om', city)", "INLIST(MAKELIST('Bari'), city)");
    }

    @Test
    void headersCanBeSelectedOn() throws Exception {
        assertAllAre("true", "JMSPriority = 7", "JMSDeliveryMode = 'PERSISTENT'", "JMSType = 'invoice'",
                "JMSCorrelationID = 'thread'", "JMSMessageID = '" + message.getJMSMessageID() + "'",
                "JMSTimestamp = " + message.getJMSTimestamp(), "JMSExpiration = 0", "JMSRedelivered = FALSE",
                "JMSXDeliveryCount = 1", "JMSXGroupID = 'group'", "JMSXGroupSeq = 0",
                "JMSDestination = 'queue://" + name + "'", "JMSReplyTo = 'queue://replies'");
        assertAllAre("false", "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSPriority < 7");
    }

    @Test
    void aLongChainOfAlternativesIsAccepted() throws Exception {
        assertAllAre("true", IntStream.range(-500, 6).mapToObj(n -> "i = " + n).collect(Collectors.joining(" OR ")));
    }
}
