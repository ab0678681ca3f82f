package postino.support;

import java.lang.reflect.Method;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.opentest4j.TestAbortedException;

/** Carries out {@link DiffersFromActiveMq}. */
final class ExpectedDifference implements InvocationInterceptor {
    @Override
    public void interceptTestMethod(
            Invocation<Void> test, ReflectiveInvocationContext<Method> call, ExtensionContext context) throws Throwable {
        if (!Broker.isActiveMq()) {
            test.proceed();
            return;
        }
        String reason = call.getExecutable().getAnnotation(DiffersFromActiveMq.class).value();
        try {
            test.proceed();
        } catch (AssertionError | jakarta.jms.JMSException difference) {
            throw new TestAbortedException("ActiveMQ " + reason + ": " + difference, difference);
        }
        throw new AssertionError("passes against ActiveMQ, although the mark says that it " + reason);
    }

    @Override
    public void interceptTestTemplateMethod(
            Invocation<Void> test, ReflectiveInvocationContext<Method> call, ExtensionContext context) throws Throwable {
        interceptTestMethod(test, call, context);
    }
}
