package postino.amqp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import postino.amqp.Party.Body;
import postino.amqp.Party.Sent;
import postino.support.JmsTest;
import postino.support.OwnBroker;

/** A message keeps its meaning from each protocol to each other. */
@Tag("amqp")
class MatrixTest extends JmsTest {
    enum Protocol { OPENWIRE, COMPRESSED_OPENWIRE, AMQP, STOMP }

    private static final List<Protocol> RECEIVERS = List.of(Protocol.OPENWIRE, Protocol.AMQP, Protocol.STOMP);

    private Party party(Protocol protocol) throws Exception {
        String url = broker.url();
        return closeLater(switch (protocol) {
            case OPENWIRE, COMPRESSED_OPENWIRE -> {
                ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(url);
                factory.setUseCompression(protocol == Protocol.COMPRESSED_OPENWIRE);
                yield new JmsParty(factory);
            }
            case AMQP -> new JmsParty(new JmsConnectionFactory(url.replace("tcp://", "amqp://")));
            case STOMP -> new StompParty(url);
        });
    }

    @TestFactory
    @OwnBroker
    List<DynamicTest> everyBodyKeepsItsMeaningThroughAKill() throws Exception {
        List<DynamicTest> checks = new ArrayList<>();
        for (Protocol from : Protocol.values()) {
            Party sender = party(from);
            for (Protocol to : RECEIVERS) {
                for (Body body : sender.bodies()) {
                    String cell = "%s-%s-%s".formatted(from, to, body);
                    Sent sent = sender.send(cell, body);
                    checks.add(dynamicTest(cell, () -> {
                        try (Party receiver = party(to)) {
                            receiver.expect(cell, sent);
                        }
                    }));
                }
            }
            sender.close();
        }
        broker.killAndRestart();
        return checks;
    }

    static Stream<Arguments> pairs() {
        return RECEIVERS.stream().flatMap(one -> RECEIVERS.stream().map(other -> Arguments.of(one, other)));
    }

    @ParameterizedTest
    @MethodSource("pairs")
    void aReplyFindsItsWayToATemporaryQueue(Protocol requester, Protocol responder) throws Exception {
        Party server = party(responder);
        Future<Void> answering = inBackground(() -> {
            server.answerInCapitals(name);
            return null;
        });
        assertThat(party(requester).ask(name, "caffè?")).isEqualTo("CAFFÈ?");
        answering.get();
    }
}
