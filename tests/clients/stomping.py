"""stomp.py, with its callbacks turned into things to wait for."""

import itertools
import queue
import socket

import stomp

from broker import PATIENCE

CONNECTIONS = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class Ended(Exception):
    """The connection has ended, with this ERROR frame or with none."""

    def __init__(self, frame=None):
        super().__init__(frame.headers["message"] if frame else "no ERROR came")
        self.frame = frame


class Client(stomp.ConnectionListener):
    """Its methods wait for their receipts. `raw` is stomp.py's connection, whose methods do not."""

    def __init__(self, broker, version="1.2", headers=None, prepare=None, **options):
        self.version, self.numbers = version, itertools.count()
        self.answers, self.messages, self.beats = queue.Queue(), queue.Queue(), queue.Queue()
        address = [(broker.host, broker.port)]
        self.raw = CONNECTIONS[version](address, auto_decode=False, reconnect_attempts_max=1, **options)
        self.raw.set_listener("test", self)
        if prepare:
            prepare(self.raw)
        self.raw.connect(headers=headers)
        self.connected = take(self.answers).headers

    def on_connected(self, frame):
        self.answers.put(frame)

    def on_receipt(self, frame):
        self.answers.put(frame)

    def on_message(self, frame):
        self.messages.put(frame)

    def on_heartbeat(self):
        self.beats.put(None)

    def on_error(self, frame):
        self.answers.put(Ended(frame))
        self.messages.put(Ended(frame))

    def on_disconnected(self):
        self.on_error(None)

    def confirmed(self, method, *arguments, **headers):
        receipt = f"receipt:{next(self.numbers)}"
        method(*arguments, receipt=receipt, **headers)
        assert take(self.answers).headers["receipt-id"] == receipt

    def send(self, destination, *bodies, **headers):
        for body in bodies:
            self.confirmed(self.raw.send, destination, body, **headers)

    def subscribe(self, destination, id="s", **headers):
        self.confirmed(self.raw.subscribe, destination, id, **headers)
        return self

    def unsubscribe(self, id="s", **headers):
        self.confirmed(self.raw.unsubscribe, id=id, **headers)

    def begin(self, transaction):
        self.confirmed(self.raw.begin, transaction)

    def commit(self, transaction):
        self.confirmed(self.raw.commit, transaction)

    def abort(self, transaction):
        self.confirmed(self.raw.abort, transaction)

    def names_of(self, message):
        names = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": ["ack"]}
        return [message.headers[name] for name in names[self.version]]

    def ack(self, message, **headers):
        self.confirmed(self.raw.ack, *self.names_of(message), **headers)

    def nack(self, message, **headers):
        self.confirmed(self.raw.nack, *self.names_of(message), **headers)

    def receive(self):
        return take(self.messages)

    def texts(self, count):
        return [self.receive().body.decode() for _ in range(count)]

    def until(self, last):
        """The messages that come before the one with this text."""
        return list(itertools.takewhile(lambda it: it.body != last.encode(), iter(self.receive, None)))

    def browse(self, destination):
        """All that waits in a queue."""
        self.subscribe(destination, "browser", browser="true")
        found = list(
            itertools.takewhile(lambda it: it.headers.get("browser") != "end", iter(self.receive, None))
        )
        self.unsubscribe("browser")
        return found

    def close(self):
        self.confirmed(lambda **headers: self.raw.send_frame("DISCONNECT", headers))

    def drop(self):
        """Leaves without a word."""
        self.raw.transport.disconnect_socket()


def take(answers):
    answer = answers.get(timeout=PATIENCE)
    if isinstance(answer, Ended):
        answers.put(answer)
        raise answer
    return answer


def texts(messages):
    return [message.body.decode() for message in messages]


def exchange(broker, frames):
    """All that the broker says to these bytes, until it hangs up."""
    with socket.create_connection((broker.host, broker.port), PATIENCE) as connection:
        connection.sendall(frames)
        return connection.makefile("rb").read()
