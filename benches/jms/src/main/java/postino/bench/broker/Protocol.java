package postino.bench.broker;

import java.util.Locale;

/** What drives a broker: its stock JMS client, or the lean client in one of three protocols. */
public enum Protocol {
    JMS, OPENWIRE, AMQP, STOMP;

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
