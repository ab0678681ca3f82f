"""STOMP over WebSocket, through @stomp/stompjs in Chromium."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from broker import PATIENCE, eventually
from stomping import Client, texts

HERE = Path(__file__).parent
expect.set_options(timeout=PATIENCE * 1000)

# `connect` gives a client with its frames in `inbox`, or fails with what the broker said.
HELPERS = """() => {
  window.connect = (brokerURL, options) => new Promise((resolve, reject) => {
    const client = new StompJs.Client({ brokerURL, reconnectDelay: 0, ...options });
    const start = (stream) => (client.take = (frame) => stream.enqueue(frame));
    const inbox = new ReadableStream({ start }).getReader();
    client.next = async () => (await inbox.read()).value;
    client.onConnect = () => resolve(client);
    client.onStompError = client.take;
    client.onWebSocketClose = (event) => (client.take(event), reject(new Error(`closed with ${event.code}`)));
    client.activate();
  });
}"""


class Example(SimpleHTTPRequestHandler):
    """The example's folder, with the tests' own copy of its dependency."""

    def translate_path(self, path):
        self.directory = str(HERE if path.startswith("/node_modules/") else HERE / "../../examples/browser")
        return super().translate_path(path)


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Example) as server:
        threading.Thread(target=partial(server.serve_forever, 0.05)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def run(page, site):
    """`run(url, script)` runs the body of an async function, in which `url` is set."""
    page.goto(site)
    page.evaluate(HELPERS)
    return lambda url, script: page.evaluate(f"async (url) => {{ {script} }}", url)


def join(page, site, broker, name, team):
    tab = page.context.new_page()
    tab.goto(site)
    for label, value in [("Name", name), ("Team", team), ("Broker", f"ws://{broker.address}")]:
        tab.get_by_label(label).fill(value)
    tab.get_by_role("button", name="Join").click()
    expect(tab.get_by_role("status")).to_have_text(f"You are {name}, with the {team}.")
    return tab


def say(tab, words):
    tab.get_by_label("Message").fill(words)
    tab.get_by_role("button", name="Send").click()
    expect(lines(tab).last).to_contain_text(words)


def lines(tab):
    return tab.get_by_role("log").locator("p")


def test_fans_hear_their_own_team_and_what_they_missed_across_a_restart(broker, page, site):
    anna, bruno = (join(page, site, broker, name, "reds") for name in ["anna", "d'Angelo"])
    rival = join(page, site, broker, "carla", "blues")
    say(rival, "Come on, blues!")
    say(anna, "<b>Goal</b> ⚽")
    expect(lines(bruno)).to_have_text(["anna: <b>Goal</b> ⚽"])
    eventually(lambda: broker.counters("chat")["dequeued"], 1)
    bruno.close()
    say(anna, "Where are you?")

    broker.kill()
    expect(anna.get_by_role("status")).to_contain_text("Not connected")
    broker.start()
    Client(broker).send("/topic/chat", "Full time.", TEAM="reds")
    said = ["anna: <b>Goal</b> ⚽", "anna: Where are you?", "someone: Full time."]
    expect(lines(anna)).to_have_text(said)
    expect(lines(join(page, site, broker, "d'Angelo", "reds"))).to_have_text(said[1:])
    expect(lines(rival)).to_have_text(["carla: Come on, blues!"])


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
def test_text_and_bytes_of_any_size_come_back(broker, run, version):
    script = """
      const client = await connect(url, { stompVersions: new StompJs.Versions([VERSION]) });
      client.subscribe("/queue/q", client.take, { ack: "client" });
      const bytes = Uint8Array.from({ length: 3_000_000 }, (_, place) => place % 251);
      const text = "caffè ☕ ".repeat(20_000);
      client.publish({ destination: "/queue/q", binaryBody: bytes });
      client.publish({ destination: "/queue/q", body: text, skipContentLengthHeader: true });
      const [first, second] = [await client.next(), await client.next()];
      second.ack();
      const { protocol } = client.webSocket;
      await client.deactivate();
      return [protocol, String(first.binaryBody) === String(bytes), second.body === text];
    """
    outcome = run(f"ws://{broker.address}/stomp", script.replace("VERSION", repr(version)))
    assert outcome == [f"v{version.replace('.', '')}.stomp", True, True]
    eventually(lambda: broker.counters("q")["dequeued"], 2)


def test_a_transaction_in_small_chunks_reaches_a_client_on_tcp(broker, run):
    script = """
      const client = await connect(url, { splitLargeFrames: true, maxWebSocketChunkSize: 5 });
      for (const finish of ["abort", "commit"]) {
        const transaction = client.begin();
        const headers = { transaction: transaction.id, odd: "a:\\n" };
        client.publish({ destination: "q", body: finish, headers });
        transaction[finish]();
      }
      await client.deactivate();
    """
    run(f"ws://{broker.address}", script)
    eventually(lambda: broker.counters("q").get("waiting"), 1)
    found = Client(broker).browse("q")
    assert (texts(found), found[0].headers["odd"]) == (["commit"], "a:\n")


def test_heart_beats_arrive_and_a_mistake_ends_in_an_error_and_a_clean_close(broker, run):
    script = """
      const client = await connect(url, {
        heartbeatIncoming: 100,
        heartbeatToleranceMultiplier: 300,
        onHeartbeatReceived: () => beat(),
      });
      for (let count = 0; count < 3; count++) await new Promise((resolve) => (window.beat = resolve));
      client.subscribe("/queue/q", client.take, { selector: "size >" });
      return [(await client.next()).headers.message, (await client.next()).code];
    """
    message, code = run(f"ws://{broker.address}", script)
    assert "column 7" in message and code == 1000


def test_only_the_listed_origins_may_connect(start_broker, run, site):
    script = "await connect(url); return 'connected';"
    strict = start_broker('websocket_origins = ["https://shop.example"]')
    with pytest.raises(Error, match="closed with 1006"):
        run(f"ws://{strict.address}", script)
    eventually(lambda: f"pages from {site} may not connect" in strict.log.read_text(), True)
    inviting = start_broker(f'websocket_origins = ["https://shop.example", "{site}"]')
    assert run(f"ws://{inviting.address}", script) == "connected"


def test_a_page_logs_in_over_tls(guarded, browser, site):
    # Chromium cannot be given an authority to trust. stomp.py's test checks the certificate.
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(site)
        page.evaluate(HELPERS)
        script = """async (url) => {
          const client = await connect(url, { connectHeaders: { login: "anna", passcode: "a:\\\\b" } });
          client.subscribe("/queue/orders", client.take);
          client.publish({ destination: "/queue/orders", body: "x".repeat(500_000) });
          const { headers, body } = await client.next();
          return [headers.JMSXUserID, body.length];
        }"""
        assert page.evaluate(script, f"wss://{guarded.address}") == ["anna", 500_000]
