package postino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static postino.support.Await.eventually;
import static postino.support.Messages.expect;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.MessageConsumer;
import org.junit.jupiter.api.Test;
import postino.support.JmsTest;
import postino.support.Link;

class ClientIdTest extends JmsTest {
    @Test
    void anIdInUseIsRefusedAndItsHolderUndisturbed() throws Exception {
        MessageConsumer holder = session(connectAs(name)).createConsumer(queue);
        for (int attempt = 0; attempt < 2; attempt++) {
            Connection rival = open(broker.url());
            assertThatThrownBy(() -> rival.setClientID(name))
                    .isInstanceOf(InvalidClientIDException.class)
                    .hasMessageContaining(name);
            rival.close();
        }
        send(queue, "still here");
        expect(holder, "still here");
    }

    @Test
    void anIdIsFreeAsSoonAsCloseReturns() throws Exception {
        for (int round = 0; round < 30; round++) {
            Connection connection = connectAs(name);
            assertThat(connection.getClientID()).isEqualTo(name);
            connection.close();
        }
    }

    @Test
    void anIdIsFreeOnceItsHoldersSocketIsLost() throws Exception {
        Link link = link();
        open(link.url()).setClientID(name);
        link.cut();
        eventually(() -> assertThatCode(() -> connectAs(name)).doesNotThrowAnyException());
    }
}
