"""SIGKILL while STOMP clients are busy, and what is there afterwards."""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from stomp.exception import NotConnectedException

from broker import PATIENCE, eventually
from stomping import Client, Ended, texts

QUEUE, TOPIC, DONE = "/queue/orders", "/topic/news", "/queue/done"
DURABLE = {"activemq.subscriptionName": "all"}
READER = {"client-id": "reader"}
BATCH = 10


class Load:
    def __init__(self, broker, threads):
        self.broker, self.threads, self.clients = broker, threads, []

    def repeat(self, step, client, *arguments):
        """Calls `step(client, round, *arguments)` until the broker is gone."""

        def run():
            with pytest.raises((Ended, NotConnectedException, OSError)):
                for round in itertools.count():
                    step(client, round, *arguments)

        self.clients.append(self.threads.submit(run))

    def produce(self, prefix=""):
        """Starts producers that add each text to the set once its receipt has come."""
        confirmed = set()

        def step(client, round, name):
            client.send(QUEUE, f"{name}{round}")
            confirmed.add(f"{name}{round}")

        for name in "abcd":
            self.repeat(step, Client(self.broker), prefix + name)
        return confirmed

    def kill_after(self, progress, count):
        eventually(lambda: len(progress) > count, True)
        assert not any(client.done() for client in self.clients)
        self.broker.kill()
        while self.clients:
            self.clients.pop().result(PATIENCE)
        self.broker.start()


@pytest.fixture
def load(broker):
    with ThreadPoolExecutor(8) as threads:
        yield Load(broker, threads)
        broker.kill()


def recovered(broker, destination, **subscription):
    client = Client(broker, headers=READER).subscribe(destination, **subscription)
    client.send(destination, "end")
    found = client.until("end")
    client.close()
    return found


def test_every_confirmed_send_is_there_once_through_several_kills(broker, load):
    confirmed = set()
    for kill in range(3):
        sent = load.produce(f"{kill}-")
        load.kill_after(sent, 300)
        confirmed |= sent

    found = texts(recovered(broker, QUEUE))
    assert confirmed <= set(found) and len(set(found)) == len(found)
    # Each of the four producers had at most one send unanswered at each kill.
    assert len(found) <= len(confirmed) + 3 * 4


def test_every_commit_is_whole_and_no_open_transaction_is_there(broker, load):
    def send_batch(client, name):
        client.raw.begin("t")
        for destination, part in itertools.product([QUEUE, TOPIC], range(BATCH)):
            client.raw.send(destination, f"{name}/{part}", transaction="t")

    def step(client, round, name):
        send_batch(client, f"{name}{round}")
        client.commit("t")
        committed.add(f"{name}{round}")

    Client(broker, headers=READER).subscribe(TOPIC, **DURABLE).close()
    unfinished, committed = Client(broker), set()
    send_batch(unfinished, "open")
    unfinished.send(QUEUE, "open/last", transaction="t")
    for name in "abc":
        load.repeat(step, Client(broker), name)
    load.kill_after(committed, 60)

    queued = texts(recovered(broker, QUEUE))
    batches = Counter(text.split("/")[0] for text in queued)
    assert committed <= set(batches) and "open" not in batches
    assert set(batches.values()) == {BATCH} and len(set(queued)) == len(queued)
    assert sorted(texts(recovered(broker, TOPIC, **DURABLE))) == sorted(queued)


def test_a_transacted_worker_leaves_each_message_in_exactly_one_queue(broker, load):
    def step(client, _):
        messages = [client.receive() for _ in range(3)]
        client.raw.begin("t")
        for message in messages:
            client.raw.ack(message.headers["ack"], transaction="t")
            client.raw.send(DONE, message.body, transaction="t")
        client.commit("t")
        moved.update(texts(messages))

    confirmed, moved = load.produce(), set()
    for _ in range(2):
        load.repeat(step, Client(broker).subscribe(QUEUE, ack="client", **{"activemq.prefetchSize": 20}))
    load.kill_after(moved, 100)

    done = texts(recovered(broker, DONE))
    found = done + texts(recovered(broker, QUEUE))
    assert moved <= set(done) and confirmed <= set(found) and len(set(found)) == len(found)


def test_whatever_comes_twice_is_flagged_and_no_confirmed_ack_is_undone(broker, load):
    def step(client, round):
        message = client.receive()
        seen.add(message.body.decode())
        # Some are left unacknowledged, so that there are always repeats.
        if round % 10:
            client.ack(message)
            acknowledged.add(message.body.decode())

    confirmed, seen, acknowledged = load.produce(), set(), set()
    load.repeat(step, Client(broker).subscribe(QUEUE, ack="client-individual"))
    load.kill_after(seen, 200)

    found = recovered(broker, QUEUE)
    assert confirmed <= seen | set(texts(found)) and acknowledged.isdisjoint(texts(found))
    assert {it.headers.get("redelivered") for it in found if it.body.decode() in seen} == {"true"}
