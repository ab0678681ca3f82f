package postino.support;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;

/** Marks tests of what only ActiveMQ's client has or does. The run through Qpid JMS leaves them out. */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
@Tag("openwire")
public @interface OpenWireOnly {
    /** What that is. */
    String value();
}
