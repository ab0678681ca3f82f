"""The table of users against operations, through STOMP, AMQP and the HTTP API."""

import base64
import json
import ssl
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from proton import ConnectionException, Message
from proton.reactor import Container, Copy, DurableSubscription
from proton.utils import BlockingConnection, LinkDetached

from broker import PATIENCE, Broker
from stomping import Client, Ended

SHARED = Path(__file__).parent.parent / "access"
SETTINGS = (SHARED / "users.toml").read_text()
USERS = list(tomllib.loads(SETTINGS)["user"])
ROWS = [line.split() for line in (SHARED / "table.txt").read_text().splitlines()]
TABLE = {row[0]: set(row[1:]) for row in ROWS if row and row[0] != "#"}
API_ONLY = {name for name in TABLE if name.startswith("api-")}


class Denied(Exception):
    pass


def check_table(attempt, operations, lacking):
    """`attempt(user, operation)` may raise `Denied`. The protocol does not have the rows in `lacking`."""
    found = {name: set() for name in operations}
    for name, operation in operations.items():
        for user in USERS:
            try:
                attempt(user, operation)
                found[name].add(user)
            except Denied as denial:
                assert "has not been granted" in str(denial), f"{name} as {user}"
    assert found == {name: users for name, users in TABLE.items() if name not in lacking}


def test_stomp_follows_the_table(start_broker):
    broker = start_broker(SETTINGS)

    def attempt(user, operation):
        client = Client(broker, headers={"login": user, "passcode": "secret", "client-id": user})
        try:
            operation(client, user)
        except Ended as error:
            raise Denied(error) from error
        client.close()

    durable = {"activemq.subscriptionName": "all"}
    operations = {
        "send": lambda it, _: it.send("/queue/shop.orders", "x"),
        "publish": lambda it, _: it.send("/topic/shop.news", "x"),
        "consume": lambda it, _: it.subscribe("/queue/shop.orders"),
        "listen": lambda it, _: it.subscribe("/topic/shop.news"),
        "browse": lambda it, _: it.browse("/queue/shop.orders"),
        "subscribe": lambda it, _: it.subscribe("/topic/shop.news", **durable),
        "send-first": lambda it, user: it.send(f"/queue/shop.new.{user}", "x"),
        "consume-within": lambda it, _: it.subscribe("/queue/shop.>"),
        "consume-beyond": lambda it, _: it.subscribe("/queue/*.orders"),
        "send-list": lambda it, _: it.send("/queue/shop.orders,/queue/bank.orders", "x"),
        "send-reply-to": lambda it, _: it.send("/queue/shop.orders", "x", **{"reply-to": "bank.orders"}),
        "temporary": lambda it, _: it.subscribe("/temp-queue/replies"),
        "watch-connections": lambda it, _: it.subscribe("/topic/ActiveMQ.Advisory.Connection"),
    }
    check_table(attempt, operations, lacking=API_ONLY | {"create", "delete"})


def amqp(broker, user, password="secret"):
    container = Container()
    container.container_id = user
    login = {"user": user, "password": password, "allowed_mechs": "PLAIN", "allow_insecure_mechs": True}
    return BlockingConnection(broker.address, timeout=PATIENCE, container=container, reconnect=False, **login)


def test_amqp_follows_the_table(start_broker):
    broker = start_broker(SETTINGS)

    def attempt(user, operation):
        connection = amqp(broker, user)
        try:
            operation(connection, user)
        except LinkDetached as error:
            assert error.condition == "amqp:unauthorized-access"
            raise Denied(error) from error
        finally:
            connection.close()

    def send(connection, address, **fields):
        delivery = connection.create_sender(address).send(Message(body="x", **fields), error_states=[])
        if condition := delivery.remote.condition:
            assert condition.name == "amqp:unauthorized-access"
            raise Denied(condition.description)
        assert delivery.remote_state == delivery.ACCEPTED

    operations = {
        "send": lambda it, _: send(it, "shop.orders"),
        "publish": lambda it, _: send(it, "topic://shop.news"),
        "consume": lambda it, _: it.create_receiver("shop.orders"),
        "listen": lambda it, _: it.create_receiver("topic://shop.news"),
        "browse": lambda it, _: it.create_receiver("shop.orders", options=Copy()),
        "subscribe": lambda it, _: it.create_receiver("topic://shop.news", options=DurableSubscription()),
        "send-first": lambda it, user: send(it, f"shop.new.{user}"),
        "consume-within": lambda it, _: it.create_receiver("shop.>"),
        "consume-beyond": lambda it, _: it.create_receiver("*.orders"),
        "send-list": lambda it, _: send(it, "shop.orders,bank.orders"),
        "send-reply-to": lambda it, _: send(it, "shop.orders", reply_to="bank.orders"),
        "temporary": lambda it, _: it.create_receiver(None, dynamic=True),
    }
    check_table(attempt, operations, lacking=API_ONLY | {"create", "delete", "watch-connections"})


def call(broker, user, request, body=None, password="secret", tls=None):
    """The status of the answer to `request`, such as "GET /metrics", and its first line."""
    address = urlsplit(broker.admin).netloc
    http = (
        HTTPSConnection(address, timeout=PATIENCE, context=tls)
        if tls
        else HTTPConnection(address, timeout=PATIENCE)
    )
    headers = {"Content-Type": "application/json"}
    if user:
        headers["Authorization"] = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    http.request(*request.split(), body=json.dumps(body) if body else None, headers=headers)
    with http.getresponse() as response:
        return response.status, response.readline().decode(errors="replace")


def test_the_http_api_follows_the_table(start_broker):
    broker = start_broker(SETTINGS)

    def attempt(user, requests):
        """All are denied or none. Only a request about what is "gone" finds nothing."""
        answers = []
        for request, body in requests:
            body = json.loads(json.dumps(body).replace("USER", user))
            status, text = call(broker, user, request.replace("USER", user), body)
            assert status in ((403, 404) if "gone" in f"{request}{body}" else (200, 204, 403)), (
                request,
                text,
            )
            answers.append(status == 403)
        assert len(set(answers)) == 1, (user, requests, answers)
        if answers[0]:
            raise Denied(text)

    def send(destination, **fields):
        return [("POST /api/messages", [{"destination": destination, **fields}])]

    for user in USERS:
        call(broker, "root", "POST /api/destinations", {"target": f"shop.old.{user}"})
    orders = {"target": "shop.orders"}
    looks = ["details", "why", "messages", "tail"]
    acts = ["pause", "resume", "purge", "retry"]
    operations = {
        "send": send("shop.orders"),
        "publish": send("topic://shop.news"),
        "browse": [("GET /api/messages?target=shop.orders", None)],
        "create": [("POST /api/destinations", {"target": "shop.made.USER"})],
        "send-first": send("shop.new.USER"),
        "delete": [("DELETE /api/destinations?target=shop.old.USER", None)],
        "send-list": send("shop.orders,bank.orders"),
        "send-reply-to": send("shop.orders", reply_to="bank.orders"),
        "api-inspect": [(f"GET /api/{it}?target=shop.orders", None) for it in looks]
        + [("POST /api/count", orders)],
        "api-operate": [(f"POST /api/{it}", orders) for it in acts]
        + [("POST /api/subscriptions", {"topic": "shop.news", "name": "USER", "shared": True})],
        "api-move": [("POST /api/move", {"target": "shop.orders", "to": "shop.made.root"})],
        "api-whole-broker": [(f"GET /api/{it}", None) for it in ("connections", "branches", "backup")]
        + [("DELETE /api/connections?target=gone", None)]
        + [("POST /api/branches/resolve", {"xid": "gone", "commit": True})],
    }
    consuming = {"consume", "listen", "subscribe", "consume-within", "consume-beyond", "watch-connections"}
    check_table(attempt, operations, lacking=consuming | {"temporary"})


def test_lists_and_schedules_leave_out_what_is_not_granted(start_broker):
    broker = start_broker(SETTINGS)
    call(broker, "root", "POST /api/messages", [{"destination": "shop.orders", "delivery_time": 1 << 42}])

    def ask(user, request, body=None):
        return json.loads(call(broker, user, request, body)[1])

    for user in USERS:
        shown = int(user in TABLE["api-inspect"])
        assert len(ask(user, "GET /api/schedules")["messages"]) == shown
        counted = ask(user, "POST /api/schedules/count", {"target": ""})["count"]
        assert counted == int(user in TABLE["api-operate"])
    cancelled = {user: ask(user, "POST /api/schedules/cancel", {"target": ""})["count"] for user in USERS}
    assert [user for user, count in cancelled.items() if count] == ["operator"]

    for user, expected in (("nobody", set()), ("banker", {"bank"}), ("root", {"bank", "shop"})):
        rows = ask(user, "GET /api/destinations")
        assert {row["name"].split(".")[0] for row in rows} == expected


def test_every_operation_of_the_http_api_needs_a_login(start_broker):
    broker = start_broker(SETTINGS)
    paths = broker.get("/api/openapi.json")["paths"]
    requests = [f"{method.upper()} {path}" for path in paths for method in paths[path]]
    assert "GET /metrics" in requests
    with ThreadPoolExecutor(len(requests)) as pool:
        assert set(pool.map(lambda it: call(broker, None, it)[0], requests)) == {401}
    assert call(broker, "root", "GET /api/status", password="wrong")[0] == 401


def test_the_admin_port_takes_tls_and_a_client_certificate(tmp_path):
    for name in ("broker", "till"):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        command += f" -out {name}.pem -keyout {name}.key"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    files = 'certificate = "broker.pem"\nkey = "broker.key"\nclient_ca = "till.pem"\n'
    broker = Broker(tmp_path, f"{SETTINGS}[user.till]\ncertificate = true\n[tls]\n{files}")
    broker.admin = "https://127.0.0.1:0"
    try:
        broker.start()
        tls = ssl.create_default_context(cafile=tmp_path / "broker.pem")
        assert call(broker, None, "GET /api/status", tls=tls)[0] == 401
        assert json.loads(call(broker, "root", "GET /api/status", tls=tls)[1])["user"] == "root"
        tls.load_cert_chain(tmp_path / "till.pem", tmp_path / "till.key")
        assert json.loads(call(broker, None, "GET /api/status", tls=tls)[1])["user"] == "till"
    finally:
        broker.kill()


def test_a_wrong_or_missing_login_is_refused(start_broker):
    broker = start_broker(SETTINGS)
    with pytest.raises(Ended, match="password is wrong"):
        Client(broker, headers={"login": "root", "passcode": "wrong"})
    with pytest.raises(Ended, match="log in"):
        Client(broker)
    with pytest.raises(ConnectionException, match="unauthorized"):
        amqp(broker, "root", "wrong")
    for options in ({"sasl_enabled": False}, {"allowed_mechs": "ANONYMOUS"}):
        with pytest.raises(ConnectionException, match="unauthorized"):
            BlockingConnection(broker.address, timeout=PATIENCE, reconnect=False, **options)


def test_no_protocol_shows_a_sender_who_is_made_up(start_broker):
    broker = start_broker(SETTINGS)
    stomp, proton = Client(broker, headers={"login": "root", "passcode": "secret"}), amqp(broker, "pioneer")
    reader = amqp(broker, "consumer").create_receiver("topic://shop.news", credit=2)
    stomp.subscribe("/topic/shop.news")
    stomp.send("/topic/shop.news", "x", JMSXUserID="banker")
    forged = Message(body="x", user_id=b"banker", properties={"JMSXUserID": "banker"})
    proton.create_sender("topic://shop.news").send(forged)
    for sender in ("root", "pioneer"):
        assert stomp.receive().headers["JMSXUserID"] == sender
        message = reader.receive()
        assert (message.user_id, (message.properties or {}).get("JMSXUserID")) == (sender.encode(), None)
