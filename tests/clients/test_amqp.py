"""AMQP 1.0 through python-qpid-proton."""

import json
import subprocess
import time
import uuid

import pytest
from proton import (
    Condition,
    ConnectionException,
    Delivery,
    Described,
    Link,
    Message,
    SSLDomain,
    Timeout,
    int32,
    symbol,
    ubyte,
    ulong,
)
from proton.handlers import MessagingHandler, TransactionHandler
from proton.reactor import (
    AtMostOnce,
    Container,
    Copy,
    DurableSubscription,
    Filter,
    LinkOption,
    Selector,
)
from proton.utils import BlockingConnection, LinkDetached, SendException

from broker import PATIENCE, eventually

AT_ONCE = '[[policy]]\nqueue = ">"\nredelivery.delay = "0s"\n'


@pytest.fixture
def connect():
    connections = []

    def open_one(broker, client_id=None, **options):
        container = Container()
        container.container_id = client_id or container.container_id
        options.setdefault("reconnect", False)
        url = ("amqps://" if "ssl_domain" in options else "amqp://") + broker.address
        connections.append(BlockingConnection(url, timeout=PATIENCE, container=container, **options))
        return connections[-1]

    yield open_one
    for connection in connections:
        if connection.conn:
            connection.conn.transport and connection.conn.transport.close_head()


class Capabilities(LinkOption):
    def __init__(self, *names):
        self.names = names

    def apply(self, link):
        terminus = link.source if link.is_receiver else link.target
        terminus.capabilities.put_array(False, terminus.capabilities.SYMBOL)
        terminus.capabilities.enter()
        for name in self.names:
            terminus.capabilities.put_symbol(symbol(name))
        terminus.capabilities.exit()


def send(connection, address, *bodies, **fields):
    sender = connection.create_sender(address)
    for body in bodies:
        sender.send(Message(body=body, durable=True, **fields))
    sender.close()


def take(receiver, count):
    bodies = []
    for _ in range(count):
        bodies.append(receiver.receive().body)
        receiver.accept()
    return bodies


def drain(connection, receiver):
    """What the broker has for this receiver now, by its own word."""
    receiver.link.drain(100)
    connection.wait(lambda: receiver.link.credit == 0)
    messages = [receiver.fetcher.pop() for _ in range(receiver.fetcher.has_message)]
    while receiver.fetcher.unsettled:
        receiver.accept()
    return messages


def bodies_in(connection, address, **options):
    receiver = connection.create_receiver(address, credit=0, **options)
    bodies = [message.body for message in drain(connection, receiver)]
    receiver.close()
    return bodies


@pytest.mark.parametrize(
    "options",
    [
        {"sasl_enabled": False},
        {"allowed_mechs": "ANONYMOUS"},
        {"allowed_mechs": "PLAIN", "user": "anna", "password": "any", "allow_insecure_mechs": True},
    ],
)
def test_a_message_goes_round_with_or_without_sasl(broker, connect, options):
    connection = connect(broker, **options)
    send(connection, "orders", "two espressos")
    assert bodies_in(connection, "queue://orders") == ["two espressos"]


def test_a_message_arrives_unchanged_after_a_crash(broker, connect):
    sent = Message(
        body={"nested": [ubyte(1), {symbol("key"): uuid.uuid4()}], int32(7): b"\0\xff"},
        durable=True,
        priority=200,
        id=uuid.uuid4(),
        correlation_id=ulong(2**63 + 1),
        address="as the sender wrote it",
        subject="subject",
        reply_to="topic://replies",
        content_type="application/x-own",
        content_encoding="identity",
        creation_time=1_700_000_000,
        expiry_time=4_000_000_000,
        group_id="group",
        group_sequence=3,
        reply_to_group_id="replies",
        annotations={symbol("x-opt-colour"): "red"},
        properties={"small": ubyte(1), "id": uuid.uuid4(), "text": "caffè 😀", "none": None},
    )
    connect(broker).create_sender("orders").send(sent)
    broker.kill_and_restart()
    assert connect(broker).create_receiver("orders").receive().encode() == sent.encode()


@pytest.mark.parametrize("frame_size", [512, 1 << 20])
def test_a_large_message_takes_many_frames_both_ways(broker, connect, frame_size):
    body = bytes(range(256)) * 20_000
    connection = connect(broker, max_frame_size=frame_size)
    send(connection, "orders", body, "next")
    large, following = drain(connection, connection.create_receiver("orders", credit=0))
    assert (bytes(large.body) == body, following.body) == (True, "next")


def test_a_message_over_the_limit_is_rejected_and_the_link_goes_on(start_broker, connect):
    connection = connect(start_broker('[limits]\nmessage_bytes = "1 MiB"\n'))
    sender = connection.create_sender("orders")
    delivery = sender.send(Message(body=bytes(5 << 20)), error_states=[])
    assert delivery.remote_state == Delivery.REJECTED
    assert delivery.remote.condition.name == "amqp:link:message-size-exceeded"
    sender.send(Message(body="small"))
    assert bodies_in(connection, "orders") == ["small"]


def test_a_link_gets_no_more_than_its_credit_and_a_drain_uses_up_the_rest(broker, connect):
    connection = connect(broker)
    send(connection, "orders", 1, 2, 3, 4, 5)
    receiver = connection.create_receiver("orders", credit=0)
    receiver.link.flow(2)
    connection.wait(lambda: receiver.fetcher.has_message == 2)
    assert bodies_in(connect(broker), "orders", options=Selector("JMSPriority = 4")) == [3, 4, 5]
    assert [message.body for message in drain(connection, receiver)] == [1, 2]
    send(connection, "orders", 6)
    assert bodies_in(connect(broker), "orders") == [6]


def test_one_credit_for_several_queues_holds_no_more_than_one_message(broker, connect):
    connection = connect(broker)
    send(connection, "orders.a", "a1", "a2")
    send(connection, "orders.b", "b1", "b2")
    first = connection.create_receiver("orders.*", credit=0).receive().body
    connection.wait(lambda: sum(broker.counters(f"orders.{it}")["in_flight"] for it in "ab") == 1)
    rest = bodies_in(connect(broker), "orders.*")
    assert sorted([first, *rest]) == ["a1", "a2", "b1", "b2"]


def test_each_outcome_does_what_it_says(start_broker, connect):
    broker = start_broker(AT_ONCE)
    connection = connect(broker)
    send(connection, "orders", "released", "failed", "rejected", "undeliverable", "accepted", "no outcome")
    receiver = connection.create_receiver("orders", credit=0)
    receiver.link.flow(6)
    connection.wait(lambda: receiver.fetcher.has_message == 6)
    released, failed, rejected, undeliverable, accepted, _ = deliveries = [
        it for _, it in receiver.fetcher.incoming
    ]
    released.update(Delivery.RELEASED)
    failed.local.failed = True
    failed.update(Delivery.MODIFIED)
    rejected.local.condition = Condition("app:bad-order", "no such drink")
    rejected.update(Delivery.REJECTED)
    undeliverable.local.undeliverable = True
    undeliverable.update(Delivery.MODIFIED)
    accepted.update(Delivery.ACCEPTED)
    for delivery in deliveries:
        delivery.settle()
    receiver.close()

    again = drain(connection, connection.create_receiver("orders", credit=0))
    assert [(it.body, it.delivery_count) for it in again] == [
        ("released", 0),
        ("failed", 1),
        ("no outcome", 1),
    ]
    dead = drain(connection, connection.create_receiver("ActiveMQ.DLQ", credit=0))
    assert [(it.body, it.address) for it in dead] == [
        (it, "queue://ActiveMQ.DLQ") for it in ("rejected", "undeliverable")
    ]
    assert "app:bad-order: no such drink" in dead[0].properties["dlqDeliveryFailureCause"]


def test_an_outcome_that_is_left_unsettled_is_settled_once_it_is_stored(broker, connect):
    class SettleSecond(LinkOption):
        def apply(self, link):
            link.rcv_settle_mode = Link.RCV_SECOND

    connection = connect(broker)
    send(connection, "orders", "once", "left")
    receiver = connection.create_receiver("orders", credit=0, options=SettleSecond())
    receiver.receive()
    delivery = receiver.fetcher.unsettled[0]
    delivery.update(Delivery.ACCEPTED)
    connection.wait(lambda: delivery.settled)
    broker.kill_and_restart()
    assert bodies_in(connect(broker), "orders") == ["left"]


def test_what_a_closed_link_left_unsettled_comes_back_flagged(broker, connect):
    connection = connect(broker)
    send(connection, "orders", "parcel")
    receiver = connection.create_receiver("orders", credit=0)
    assert receiver.receive().delivery_count == 0
    receiver.close()
    assert connection.create_receiver("orders").receive().delivery_count == 1


def test_presettled_links_need_no_outcomes(broker, connect):
    connection = connect(broker)
    sender = connection.create_sender("orders", options=AtMostOnce())
    receiver = connection.create_receiver("orders", credit=100, options=AtMostOnce())
    for number in range(5000):
        sender.send(Message(body=number))
    assert [receiver.receive().body for _ in range(5000)] == list(range(5000))
    receiver.close()
    assert bodies_in(connection, "orders") == []


def test_a_refused_presettled_message_detaches_its_link_with_the_reason(broker, connect):
    connection = connect(broker)
    sender = connection.create_sender(None, options=AtMostOnce())
    with pytest.raises(LinkDetached, match="pattern"):
        sender.send(Message(address="orders.*"))
        connection.wait(lambda: False)


def test_selectors_see_typed_properties_and_headers(broker, connect):
    connection = connect(broker)
    send(connection, "orders", "small", properties={"cups": ubyte(1)}, subject="order")
    send(connection, "orders", "large", properties={"cups": ulong(9)}, subject="order", correlation_id="c")
    selector = Selector("cups > 2 AND JMSType = 'order' AND JMSCorrelationID = 'c'")
    assert bodies_in(connection, "orders", options=selector) == ["large"]
    with pytest.raises(LinkDetached, match="amqp:invalid-field"):
        connection.create_receiver("orders", options=Selector("cups >"))
    assert bodies_in(connection, "orders") == ["small"]


def test_no_local_leaves_out_the_connections_own_messages(broker, connect):
    own, other = connect(broker), connect(broker)
    no_local = Filter({symbol("no-local"): Described(symbol("apache.org:no-local-filter:list"), [])})
    receiver = own.create_receiver("topic://news", options=no_local)
    send(own, "topic://news", "own")
    send(other, "topic://news", "other")
    assert take(receiver, 1) == ["other"]


def test_a_bare_name_is_a_topic_only_by_its_capability(broker, connect):
    connection = connect(broker)
    subscriber = connection.create_receiver("news", options=Capabilities("topic"))
    send(connection, "news", "for the queue")
    connection.create_sender("news", options=Capabilities("topic")).send(Message(body="for the topic"))
    assert take(subscriber, 1) == ["for the topic"]
    assert bodies_in(connection, "queue://news") == ["for the queue"]


def test_browsing_leaves_the_messages(broker, connect):
    connection = connect(broker)
    send(connection, "orders", 1, 2, 3)
    assert bodies_in(connection, "orders", options=Copy()) == [1, 2, 3]
    assert bodies_in(connection, "orders") == [1, 2, 3]


def test_a_request_is_answered_through_a_dynamic_node_and_the_anonymous_relay(broker, connect):
    requester, responder = connect(broker), connect(broker)
    replies = requester.create_receiver(None, dynamic=True)
    send(requester, "questions", "ping", reply_to=replies.link.remote_source.address, id=7)
    request = responder.create_receiver("questions").receive()
    relay = responder.create_sender(None)
    relay.send(Message(address=request.reply_to, correlation_id=request.id, body="pong"))
    reply = replies.receive()
    assert (reply.body, reply.correlation_id) == ("pong", 7)

    replies.close()
    for address in (request.reply_to, None):
        with pytest.raises(SendException):
            relay.send(Message(address=address, body="too late"))


def test_a_durable_subscription_outlasts_a_detach_and_a_crash_but_not_a_close(broker, connect):
    def subscribe(connection):
        return connection.create_receiver("topic://news", name="fan", credit=0, options=DurableSubscription())

    connection = connect(broker, "anna")
    link = subscribe(connection).link
    link.detach()
    send(connection, "topic://news", "missed")
    broker.kill_and_restart()
    other = connect(broker, "bruno")
    assert drain(other, subscribe(other)) == []
    connection = connect(broker, "anna")
    receiver = subscribe(connection)
    assert take(receiver, 1) == ["missed"]
    receiver.close()
    send(connection, "topic://news", "after the end")
    assert drain(connection, subscribe(connection)) == []


def test_links_of_a_shared_subscription_share_its_messages(broker, connect):
    connections = [connect(broker), connect(broker)]
    shared = Capabilities("topic", "shared", "global")
    first, second = (
        it.create_receiver("news", name=f"workers|{n}", credit=0, options=shared)
        for n, it in enumerate(connections)
    )
    send(connections[0], "topic://news", 1, 2, 3)
    assert take(first, 1) + take(second, 1) + take(first, 1) == [1, 2, 3]


def test_a_container_has_many_connections_unless_one_asks_to_be_the_only_one(broker, connect):
    connect(broker, "shop"), connect(broker, "shop")
    sole = {"desired_capabilities": symbol("sole-connection-for-container")}
    connect(broker, "till", **sole)
    with pytest.raises(ConnectionException, match="in use"):
        connect(broker, "till", **sole).create_sender("orders")


@pytest.mark.parametrize("annotation", ["x-opt-delivery-time", "x-opt-delivery-delay"])
def test_a_delayed_message_waits_for_its_time(broker, connect, annotation):
    connection = connect(broker)
    start = int(time.time() * 1000)
    base = start if annotation == "x-opt-delivery-time" else 0
    send(connection, "orders", "in an hour", annotations={symbol(annotation): base + 3_600_000})
    send(connection, "orders", "soon", annotations={symbol(annotation): base + 300})
    assert take(connection.create_receiver("orders", name="first"), 1) == ["soon"]
    assert time.time() * 1000 >= start + 300
    assert bodies_in(connection, "orders") == []


def test_a_message_repeats_as_its_annotations_say(broker, connect):
    connection = connect(broker)
    schedule = {symbol("x-opt-delivery-period"): 10, symbol("x-opt-delivery-repeat"): 2}
    send(connection, "orders", "again", annotations=schedule, id="first")
    receiver = connection.create_receiver("orders")
    assert len({receiver.receive().id for _ in range(3)}) == 3


def test_a_time_to_live_counts_from_arrival(broker, connect):
    connection = connect(broker)
    send(connection, "orders", "stale", ttl=0.001)
    send(connection, "orders", "fresh", ttl=3600)
    eventually(lambda: broker.counters("orders")["expired"], 1)
    [fresh] = drain(connection, connection.create_receiver("orders", credit=0))
    assert fresh.body == "fresh" and 3500 < fresh.ttl < 3600


def test_heartbeats_keep_an_idle_connection_alive(broker, connect):
    connection = connect(broker, heartbeat=1)
    before = connection.conn.transport.frames_input
    connection.wait(lambda: connection.conn.transport.frames_input >= before + 4)
    send(connection, "orders", "still here")


class Mover(MessagingHandler, TransactionHandler):
    """Moves one message from `in` to `out`, and rolls the first attempt back."""

    def __init__(self, address):
        super().__init__(prefetch=0, auto_accept=False)
        self.address, self.counts = address, []

    def on_start(self, event):
        self.container = event.container
        self.connection = self.container.connect(self.address, reconnect=False)
        self.receiver = self.container.create_receiver(self.connection, "in")
        self.sender = self.container.create_sender(self.connection, "out")
        self.container.declare_transaction(self.connection, handler=self)
        self.timer = self.container.schedule(PATIENCE, self)

    def on_transaction_declared(self, event):
        self.transaction = event.transaction
        self.receiver.flow(1)

    def on_message(self, event):
        self.counts.append(event.message.delivery_count)
        self.transaction.send(self.sender, Message(body=f"attempt {len(self.counts)}"))
        self.transaction.accept(event.delivery)
        (self.transaction.abort if len(self.counts) == 1 else self.transaction.commit)()

    def on_transaction_aborted(self, event):
        self.container.declare_transaction(self.connection, handler=self)

    def on_transaction_committed(self, event):
        self.timer.cancel()
        self.connection.close()

    def on_timer_task(self, event):
        raise Timeout("the transaction never ended")


def test_a_transaction_moves_a_message_only_when_it_commits(start_broker, connect):
    broker = start_broker(AT_ONCE)
    connection = connect(broker)
    send(connection, "in", "parcel")
    Container(mover := Mover(broker.address)).run()
    assert mover.counts == [0, 1]
    assert (bodies_in(connection, "in"), bodies_in(connection, "out")) == ([], ["attempt 2"])


def test_an_option_with_a_bad_value_refuses_its_link_alone(broker, connect):
    connection = connect(broker)
    with pytest.raises(LinkDetached, match="consumer.priority must be"):
        connection.create_receiver("orders?consumer.priority=high")
    assert bodies_in(connection, "orders?consumer.priority=1") == []


def test_an_advisory_waits_for_credit(broker, connect):
    connection = connect(broker)
    watcher = connection.create_receiver("topic://ActiveMQ.Advisory.Consumer.Queue.orders", credit=0)
    connection.create_receiver("orders")
    [advisory] = drain(connection, watcher)
    assert (advisory.properties["consumerCount"], json.loads(advisory.body)["event"]) == (1, "subscribed")


def tls(broker):
    domain = SSLDomain(SSLDomain.MODE_CLIENT)
    domain.set_trusted_ca_db(str(broker.certificate))
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER)
    return domain


def test_logins_and_grants_hold_over_tls(guarded, connect):
    for login in [
        {"sasl_enabled": False},
        {"allowed_mechs": "ANONYMOUS"},
        {"user": "anna", "password": "wrong"},
    ]:
        with pytest.raises(ConnectionException, match="unauthorized-access"):
            connect(guarded, ssl_domain=tls(guarded), **login).create_sender("orders")
    anna = connect(guarded, ssl_domain=tls(guarded), user="anna", password=guarded.password)
    send(anna, "orders", "mine", user_id=b"bruno")
    assert anna.create_receiver("orders").receive().user_id == b"anna"
    for attach in (anna.create_sender, anna.create_receiver):
        with pytest.raises(LinkDetached, match="unauthorized-access"):
            attach("topic://news")


def test_a_certificate_logs_in_through_sasl_external(start_broker, connect, tmp_path):
    def certify(name, *options):
        request = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*request.split(), *files, *options], check=True, cwd=tmp_path)

    certify("authority")
    certify("anna", "-CA", "authority.pem", "-CAkey", "authority.key", "-addext", "basicConstraints=CA:FALSE")
    own = f'"{tmp_path}/authority.pem"'
    config = f"""
        listen = ["ssl://127.0.0.1:0"]
        tls = {{ certificate = {own}, key = "{tmp_path}/authority.key", client_ca = {own} }}
        user.anna = {{ certificate = true, roles = ["admin"] }}
    """
    broker = start_broker(config, listen=False)
    broker.certificate = tmp_path / "authority.pem"
    domain = tls(broker)
    domain.set_credentials(f"{tmp_path}/anna.pem", f"{tmp_path}/anna.key", None)
    connection = connect(broker, ssl_domain=domain, allowed_mechs="EXTERNAL")
    send(connection, "orders", "mine", user_id=b"bruno")
    assert connection.create_receiver("orders").receive().user_id == b"anna"


def test_a_stopping_broker_says_why(broker, connect):
    connection = connect(broker)
    broker.stop()
    with pytest.raises(ConnectionException):
        connection.wait(lambda: False)
    assert connection.conn.remote_condition.name == "amqp:connection:forced"
