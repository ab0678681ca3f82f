"""STOMP through stomp.py."""

import json
import socket
import time

import pytest

from broker import PATIENCE
from stomping import Client, Ended, exchange, texts

ALL_VERSIONS = pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
QUEUE, TOPIC, DEAD = "/queue/orders", "/topic/news", "/queue/ActiveMQ.DLQ"
DURABLE = {"activemq.subscriptionName": "all"}
CONNECT = b"CONNECT\naccept-version:1.2\n\n\0"


def now():
    return int(time.time() * 1000)


def filled(broker, *bodies, version="1.2", **subscription):
    """A subscriber to a queue that holds these."""
    client = Client(broker, version)
    client.send(QUEUE, *bodies)
    return client.subscribe(QUEUE, **subscription)


def left(broker, destination=QUEUE):
    return texts(Client(broker).browse(destination))


@ALL_VERSIONS
def test_a_message_outlasts_a_kill_with_all_its_headers(broker, version):
    headers = {
        "correlation-id": "c-1",
        "reply-to": "/topic/replies",
        "type": "order",
        "priority": "7",
        "expires": str(now() + 3_600_000),
        "timestamp": "1234",
        "JMSXGroupID": "table 4",
        "JMSXGroupSeq": "2",
        "content-type": "image/png",
        "caffè": "☕",
        "empty": "",
        "browser": "lynx",
    }
    body = bytes(range(256)) * 1000
    sender = Client(broker, version)
    assert sender.connected["version"] == version
    sender.send(QUEUE, body, **headers)
    broker.kill_and_restart()

    message = Client(broker, version).subscribe(QUEUE).receive()
    assert message.body == body
    assert message.headers.pop("message-id").startswith(sender.connected["session"])
    frame = {"destination": QUEUE, "subscription": "s", "persistent": "true", "content-length": "256000"}
    assert message.headers == headers | frame


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_headers_keep_their_colons_line_ends_backslashes_and_spaces(broker, version):
    client = Client(broker, version).subscribe(QUEUE)
    client.send(QUEUE, "", odd=" a:b\nc\\n ")
    assert client.receive().headers["odd"] == " a:b\nc\\n "


def test_text_has_no_length_and_bytes_have_one(broker):
    client = Client(broker, auto_content_length=False).subscribe(QUEUE)
    length = {"content-length": "2"}
    cases = [
        ("è", {}, False),
        ("è", length, True),
        ("è", length | {"content-type": "text/plain"}, False),
        ("è", length | {"content-type": "text/plain; charset=ISO-8859-1"}, True),
        ("è", length | {"content-type": "Text/HTML;charset=UTF-8"}, False),
        ("è", length | {"content-type": "application/json"}, True),
        ("è", length | {"amq-msg-type": "text"}, False),
        ("è", {"amq-msg-type": "bytes"}, True),
        (b"\xe8", {}, True),
    ]
    for body, headers, is_bytes in cases:
        client.send(QUEUE, body, **headers)
        message = client.receive()
        assert message.body == (body if isinstance(body, bytes) else body.encode())
        assert ("content-length" in message.headers) == is_bytes, headers


def test_a_message_that_is_not_persistent_ends_with_the_broker(broker):
    Client(broker).send(QUEUE, "fleeting", persistent="false")
    Client(broker).send(QUEUE, "kept")
    assert left(broker) == ["fleeting", "kept"]
    broker.restart()
    assert left(broker) == ["kept"]


@ALL_VERSIONS
@pytest.mark.parametrize(("ack", "rest"), [("client", ["c"]), ("client-individual", ["a", "c"])])
def test_an_ack_covers_what_its_mode_says(broker, version, ack, rest):
    client = filled(broker, "a", "b", "c", version=version, ack=ack)
    _, second, _ = [client.receive() for _ in range(3)]
    client.ack(second)
    client.ack(second)
    client.close()
    again = Client(broker).subscribe(QUEUE)
    again.send(QUEUE, "end")
    assert [(it.body.decode(), it.headers["redelivered"]) for it in again.until("end")] == [
        (text, "true") for text in rest
    ]


def test_automatic_acks_carry_a_consumer_past_its_prefetch(broker):
    client = Client(broker).subscribe(QUEUE, **{"activemq.prefetchSize": 3})
    numbers = [str(number) for number in range(2000)]
    for number in numbers:
        client.raw.send(QUEUE, number)
    assert client.texts(2000) == numbers
    client.close()
    assert left(broker) == []


def test_prefetch_holds_messages_back_and_a_lost_consumer_returns_its_own(broker):
    slow = filled(broker, "a", "b", ack="client", **{"activemq.prefetchSize": 1})
    assert slow.texts(1) == ["a"]
    other = Client(broker).subscribe(QUEUE)
    assert other.texts(1) == ["b"]
    slow.drop()
    again = other.receive()
    assert (again.body, again.headers["JMSXDeliveryCount"]) == (b"a", "2")


@pytest.mark.parametrize("version", ["1.1", "1.2"])
@pytest.mark.parametrize(("ack", "dead"), [("client", ["a", "b"]), ("client-individual", ["b"])])
def test_a_nack_moves_messages_to_the_dead_letter_queue(broker, version, ack, dead):
    client = filled(broker, "a", "b", version=version, ack=ack)
    client.receive()
    client.nack(client.receive())
    letters = Client(broker).subscribe(DEAD)
    for text in dead:
        letter = letters.receive()
        assert (letter.body.decode(), letter.headers["original-destination"]) == (text, QUEUE)
        assert "NACK" in letter.headers["dlqDeliveryFailureCause"]
    client.close()
    assert left(broker) == [text for text in "ab" if text not in dead]


def test_a_nack_that_requeues_follows_the_policy(start_broker):
    broker = start_broker('[[policy]]\nqueue = ">"\nredelivery = { attempts = 3, delay = "1ms" }')
    client = filled(broker, "a", ack="client-individual")
    for count in [None, "2", "3"]:
        message = client.receive()
        assert message.headers.get("JMSXDeliveryCount") == count
        client.nack(message, requeue="true")
    assert Client(broker).subscribe(DEAD).texts(1) == ["a"]


@ALL_VERSIONS
def test_an_abort_undoes_sends_and_acks_and_a_commit_makes_them(broker, version):
    client = filled(broker, "a", version=version, ack="client")
    message = client.receive()
    for finish, text, done in [(client.abort, "first", []), (client.commit, "second", ["second"])]:
        client.begin("t")
        client.ack(message, transaction="t")
        client.send("/queue/done", text, transaction="t")
        assert left(broker, "/queue/done") == []
        finish("t")
        assert left(broker, "/queue/done") == done
    client.begin("open")
    client.send(QUEUE, "never", transaction="open")
    client.close()
    assert left(broker) == []


def test_a_nack_in_a_transaction_waits_for_the_commit(broker):
    client = filled(broker, "a", "b", "c", ack="client", **{"activemq.prefetchSize": 1})
    first = client.receive()
    client.begin("t")
    client.nack(first, transaction="t")
    client.abort("t")
    client.ack(first)
    client.begin("t")
    client.nack(client.receive(), transaction="t")
    client.ack(client.receive(), transaction="t")
    assert left(broker, DEAD) == []
    client.commit("t")
    assert Client(broker).subscribe(DEAD).texts(1) == ["b"]
    client.close()
    assert left(broker) == []


def test_a_refused_commit_takes_its_nacks_with_it(start_broker):
    broker = start_broker('[[policy]]\nqueue = "full"\nmax_messages = 1\nwhen_full = "refuse"')
    client = filled(broker, "a", ack="client")
    client.begin("t")
    client.nack(client.receive(), transaction="t")
    client.send("/queue/full", "one", "too many", transaction="t")
    with pytest.raises(Ended, match="rolled back") as ending:
        client.commit("t")
    assert "receipt-id" in ending.value.frame.headers
    assert (left(broker), left(broker, DEAD)) == (["a"], [])


def test_no_frame_behind_a_refused_one_takes_effect(broker):
    Client(broker).send(QUEUE, "a")
    with socket.create_connection((broker.host, broker.port), PATIENCE) as connection:
        connection.sendall(CONNECT + b"SUBSCRIBE\nid:1\ndestination:orders\nack:client\n\n\0")
        answers = connection.makefile("rb")
        name = next(line for line in answers if line.startswith(b"ack:")).removeprefix(b"ack:")
        refused, later = b"SEND\ndestination:a.*\n\n\0", b"SEND\ndestination:orders\n\nb\0"
        connection.sendall(refused + b"ACK\nid:" + name + b"\n\0" + later)
        assert b"is a pattern" in answers.read()
    [message] = Client(broker).browse(QUEUE)
    assert (message.body, message.headers["redelivered"]) == (b"a", "true")


def test_a_selector_compares_headers_as_numbers(broker):
    client = Client(broker).subscribe(TOPIC, selector="size > 9 AND fresh = TRUE")
    for size in ["9", "10", "2.5", "large", "11.5"]:
        client.send(TOPIC, size, size=size, fresh="true")
    assert client.texts(2) == ["10", "11.5"]


def test_a_selector_is_listed_as_it_was_written(broker):
    client = Client(broker, headers={"client-id": "anna"})
    client.subscribe(QUEUE, "q", selector="size > 9").subscribe(TOPIC, selector="size > 8", **DURABLE)
    assert broker.get("/api/details?target=orders")["consumer_list"][0]["selector"] == "size > 9"
    assert [row["selector"] for row in broker.get("/api/subscriptions")] == ["size > 8"]


def test_a_declared_subscription_is_resumed_with_its_selector_and_its_messages(start_broker):
    selector = "team = 'reds'"
    declared = f'name = "all"\nclient_id = "anna"\ntopic = "news"\nselector = "{selector}"'
    broker = start_broker(f"[[subscription]]\n{declared}")
    client = Client(broker, headers={"client-id": "anna"})
    client.send(TOPIC, "kept", team="reds")
    client.subscribe(TOPIC, selector=selector, **DURABLE).send(TOPIC, "new", team="reds")
    assert client.texts(1) == ["kept"]


def test_a_durable_subscription_collects_until_it_is_deleted(broker):
    def anna():
        return Client(broker, headers={"client-id": "anna"})

    client = anna().subscribe(TOPIC, **DURABLE)
    with pytest.raises(Ended, match="in use"):
        anna()
    client.unsubscribe()
    client.send(TOPIC, "missed")
    broker.kill_and_restart()

    client = anna().subscribe(TOPIC, **DURABLE)
    assert client.texts(1) == ["missed"]
    client.unsubscribe(**DURABLE)
    client.send(TOPIC, "unheard")
    client.subscribe(TOPIC, **DURABLE).send(TOPIC, "new")
    assert client.texts(1) == ["new"]


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_each_requester_has_its_own_temporary_destination(broker, kind):
    replies = f"/temp-{kind}/replies"
    server = Client(broker).subscribe(QUEUE)
    requesters = {name: Client(broker).subscribe(replies) for name in ["anna", "bruno"]}
    for name, requester in requesters.items():
        requester.send(QUEUE, name, **{"reply-to": replies})
        request = server.receive()
        address = request.headers["reply-to"]
        assert address.startswith(f"/remote-temp-{kind}/")
        server.send(address, request.body.upper())
    for name, requester in requesters.items():
        reply = requester.receive()
        assert (reply.body.decode(), reply.headers["destination"]) == (name.upper(), replies)

    with pytest.raises(Ended, match="belongs to another connection"):
        Client(broker).subscribe(address)
    requesters["bruno"].close()
    server.raw.send(address, "dropped, since no receipt is asked for")
    server.send(QUEUE, "still connected")


def test_priority_expiry_and_delay_decide_the_order(broker):
    client, start = Client(broker), now()
    client.send(QUEUE, "expired", expires=1, priority=9)
    client.send(QUEUE, "usual")
    client.send(QUEUE, "later", AMQ_SCHEDULED_DELAY=300, priority=0)
    client.send(QUEUE, "urgent", priority=8)
    assert client.subscribe(QUEUE).texts(3) == ["urgent", "usual", "later"]
    assert now() - start >= 299


def test_a_browser_takes_nothing_and_sees_past_its_prefetch(broker):
    client, numbers = Client(broker), [str(number) for number in range(1500)]
    for number in numbers:
        client.raw.send(QUEUE, number)
    client.close()
    assert left(broker) == left(broker) == numbers


def test_exclusive_and_higher_consumers_get_everything(broker):
    for header, value in [("activemq.exclusive", "true"), ("activemq.priority", 5)]:
        Client(broker).subscribe(f"/queue/{header}")
        chosen = Client(broker).subscribe(f"/queue/{header}", **{header: value})
        chosen.send(f"/queue/{header}", *"abcd")
        assert chosen.texts(4) == list("abcd")


def test_no_local_and_retroactive_subscriptions(broker):
    other = Client(broker)
    other.send(TOPIC, "retained", **{"ActiveMQ.Retain": "true"})
    client = Client(broker).subscribe(TOPIC, **{"activemq.noLocal": "true", "activemq.retroactive": "true"})
    client.send(TOPIC, "own")
    other.send(TOPIC, "foreign")
    assert client.texts(2) == ["retained", "foreign"]


def test_lists_patterns_and_bare_names(broker):
    client = Client(broker).subscribe("/topic/sport.>")
    client.send("/queue/a,b, /topic/sport.tennis", "ace")
    assert client.receive().headers["destination"] == "/topic/sport.tennis"
    assert left(broker, "a") == left(broker, "/queue/b?consumer.prefetchSize=1") == ["ace"]


def test_an_advisory_says_what_it_is_about(broker):
    client = Client(broker).subscribe("/topic/ActiveMQ.Advisory.Queue", ack="client")
    client.send(QUEUE, "first")
    advisory = client.receive()
    assert json.loads(advisory.body) == {"event": "added", "destination": "queue://orders"}
    client.ack(advisory)


def test_version_1_0_subscribes_and_unsubscribes_without_an_id(broker):
    client = Client(broker, "1.0").subscribe(QUEUE, id=None, ack="client")
    client.send(QUEUE, "a")
    client.ack(client.receive())
    client.unsubscribe(id=None, destination=QUEUE)
    client.send(QUEUE, "b")
    assert left(broker) == ["b"]


def test_a_full_queue_holds_a_receipt_back_but_not_the_consumer_that_makes_room(start_broker):
    broker = start_broker('[[policy]]\nqueue = "orders"\nmax_messages = 2')
    client = filled(broker, "a", ack="client")
    for text in "bc":
        client.raw.send(QUEUE, text, receipt=text)
    client.raw.ack(client.until("c")[-1].headers["ack"])
    assert [client.answers.get(timeout=PATIENCE).headers["receipt-id"] for _ in "bc"] == ["b", "c"]


def test_heart_beats_go_to_a_client_that_sends_none(broker):
    client = Client(broker, heartbeats=(0, 150), heart_beat_receive_scale=200.0)
    assert client.connected["heart-beat"] == "150,0"
    for _ in range(5):
        client.beats.get(timeout=PATIENCE)


def test_a_silent_client_gets_its_grace_and_is_then_dropped(broker):
    start = time.monotonic()
    answer = exchange(broker, b"CONNECT\naccept-version:1.2\nheart-beat:1,0\n\n\0")
    assert b"\nheart-beat:0,100\n" in answer and answer.endswith(b"\0")
    assert time.monotonic() - start >= 1.2


def test_a_script_that_shuts_its_side_at_once_gets_its_receipt(broker):
    frames = (
        b"\r\nCONNECT\r\n\r\n\0\nSEND\r\ndestination: /queue/orders\r\n\r\nhello\0DISCONNECT\nreceipt:r\n\n\0"
    )
    with socket.create_connection((broker.host, broker.port), PATIENCE) as connection:
        connection.sendall(frames)
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").read().endswith(b"RECEIPT\nreceipt-id:r\n\n\0")
    assert left(broker) == ["hello"]


def test_each_mistake_is_named_in_the_last_frame_and_stores_nothing(start_broker):
    broker = start_broker('[limits]\nmessage_bytes = "1KiB"')
    send, subscribe = "SEND\ndestination:/queue/orders\n", "SUBSCRIBE\nid:1\ndestination:/topic/t\n"
    mistakes = {
        "SEND\n\n": "SEND needs the header destination",
        "SEND\ndestination:/queue/\n\n": "a destination needs a name",
        "SEND\ndestination:/queue/a.*\n\n": "is a pattern",
        f"{send}priority:high\n\n": 'priority must be a number from 0 to 9, not "high"',
        f"{send}expires:soon\n\n": "expires must be",
        f"{send}persistent:yes\n\n": "persistent must be true or false",
        f"{send}AMQ_SCHEDULED_DELAY:soon\n\n": "AMQ_SCHEDULED_DELAY must be",
        f"{send}transaction:t\n\n": 'the transaction "t" is not open',
        f"{send}content-length:1\n\nlonger": "content-length must count its bytes",
        f"{send}content-length:-1\n\n": "content-length must be a number",
        f"{send}content-length:2000000000\n\n": "over the limit of 1024 bytes",
        "SUBSCRIBE\ndestination:/topic/t\n\n": "SUBSCRIBE needs the header id",
        f"{subscribe}ack:never\n\n": "ack must be auto, client or client-individual",
        f"{subscribe}selector:a = = 1\n\n": "column 5",
        f"{subscribe}browser:true\n\n": "cannot be browsed",
        f"{subscribe}activemq.prefetchSize:0\n\n": "activemq.prefetchSize must be",
        f"{subscribe}\nbody": "only SEND can have a body",
        "UNSUBSCRIBE\nid:1\n\n": 'no subscription "1"',
        "ACK\nid:bogus\n\n": "id must be a MESSAGE's ack header",
        "COMMIT\ntransaction:t\n\n": "is not open",
        "CONNECT\n\n": "already connected",
        "send\n\n": '"send" is not a command',
    }
    for frame, named in mistakes.items():
        frame = frame.replace("\n", "\nreceipt:r\n", 1).encode()
        connected, error, rest = exchange(broker, CONNECT + frame + b"\0").decode().split("\0")
        assert connected.startswith("CONNECTED\n") and error.startswith("ERROR\n") and not rest
        assert "\nreceipt-id:r\n" in error and named in error, error

    unreadable = {
        CONNECT + b"SEND\ndestination:orders\npath:c:\\temp\n\n\0": "double each backslash",
        CONNECT + b"SEND\ndestination:orders\nno colon\n\n\0": "header 2 needs a name",
        CONNECT + b"SEND\ndestination:orders\nx:\xe8\n\n\0": "must be UTF-8",
        CONNECT + b"SEND\ndestination:orders\n\0": "before the blank line",
        CONNECT + b"BEGIN\ntransaction:t\n\n\0" * 2: "open already",
        CONNECT + b"SUBSCRIBE\nid:1\ndestination:orders\n\n\0" * 2: 'a subscription "1" already',
        b"SEND\ndestination:orders\n\n\0": "the first frame must be CONNECT or STOMP",
        b"CONNECT\naccept-version:2.0\n\n\0": "\nversion:1.0,1.1,1.2\n",
        b"CONNECT\nheart-beat:often\n\n\0": "heart-beat must be",
        b"CONNECT\n\n\0NACK\nmessage-id:ID:1\n\n\0": "1.0 has no NACK",
    }
    for frames, named in unreadable.items():
        error = exchange(broker, frames).decode().split("\0")[-2]
        assert error.startswith("ERROR\n") and named in error, error
    assert left(broker) == []


def test_a_broker_that_stops_says_so(broker):
    client = Client(broker)
    broker.stop()
    with pytest.raises(Ended, match="stop"):
        client.receive()


def test_logins_and_grants_hold_over_tls(guarded):
    def log_in(**headers):
        def trust(raw):
            raw.set_ssl([(guarded.host, guarded.port)], ca_certs=str(guarded.certificate))

        return Client(guarded, headers=headers, prepare=trust)

    for headers in [{}, {"login": "anna", "passcode": "wrong"}]:
        with pytest.raises(Ended, match="user"):
            log_in(**headers)
    anna = log_in(login="anna", passcode=guarded.password).subscribe(QUEUE)
    anna.send(QUEUE, "mine", JMSXUserID="bruno")
    assert anna.receive().headers["JMSXUserID"] == "anna"
    with pytest.raises(Ended, match="send"):
        anna.send(TOPIC, "not granted")
