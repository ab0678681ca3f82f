package postino.amqp;

import java.util.List;
import java.util.Map;

/** A program that sends and expects the same things, whatever its protocol. */
interface Party extends AutoCloseable {
    enum Body { EMPTY, TEXT, BYTES, MAP, STREAM, OBJECT }

    /** What a receiver cannot know beforehand. Properties are strings if the sender has no other types. */
    record Sent(Body body, Map<String, ?> properties, long expiration) {}

    String TEXT = "caffè: € \0 \uD83D\uDCEE\n";
    byte[] BYTES = {0, -1, 10, 10, 0};
    String OBJECT = "ciao";
    /** Also the entries of a map. */
    Map<String, Object> PROPERTIES = Map.of(
            "flag", true, "byte", (byte) -1, "short", (short) 2, "int", 3, "long", Long.MAX_VALUE,
            "float", 1.5f, "double", -0.25, "string", "a:b\nè");
    List<Object> ITEMS = List.of(true, 3, Long.MAX_VALUE, -0.25, "è");

    String CORRELATION_ID = "table 4";
    String TYPE = "order";
    String REPLY_TOPIC = "bills";
    String GROUP = "Rossi";
    int GROUP_SEQUENCE = 2;
    int PRIORITY = 7;
    long TIME_TO_LIVE = 3_600_000;

    /** Those that it can send. */
    List<Body> bodies();

    Sent send(String queue, Body body) throws Exception;

    void expect(String queue, Sent sent) throws Exception;

    /** Returns the reply, which must bear the request's correlation id, or else its id. */
    String ask(String queue, String question) throws Exception;

    void answerInCapitals(String queue) throws Exception;
}
