package postino.support;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Marks behaviour in which postino differs on purpose. Against ActiveMQ the test still runs and has to
 * fail, which is reported as a skip; so a mark cannot outlive its reason.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
@Tag("differs")
@ExtendWith(ExpectedDifference.class)
public @interface DiffersFromActiveMq {
    /** What ActiveMQ does instead. */
    String value();
}
