"""The web console in Chromium, against a real broker."""

import base64
import os
import re
import subprocess
import tarfile
import time

import pytest
from playwright.sync_api import expect

from broker import eventually
from console import Client, Console

# Left open, because `>` is a wildcard in a destination's name.
TAG = '<img src=x onerror="document.title=1"'
MARKUP = TAG + "><b>bold</b>&amp;</pre><script>document.title=1</script>"
PASSWORD = "caffè: lungo €"
USERS = """
[role.reader]
browse = ["queue://orders"]

[user.anna]
password_hash = "{hashed}"
roles = ["admin"]

[user.bruno]
password_hash = "{hashed}"
roles = ["reader"]
"""
SECTIONS = ["Overview", "Queues", "Topics", "Subscriptions", "Connections", "Schedules", "In doubt"]


@pytest.fixture
def console(page, broker):
    """A test fails too if the console does anything that its own security policy forbids."""
    logged = []
    page.on("console", lambda line: logged.append(line.text))
    yield Console(page, broker)
    assert [line for line in logged if "Content Security Policy" in line] == []


def numbers(*wanted):
    return [str(number) for number in wanted]


def tab_to(page, control):
    """Presses Tab until the control has the focus."""
    expect(control).to_be_visible()
    for _ in range(40):
        if control.evaluate("it => it === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {control}")


def test_the_lab_sends_ten_never_commits_and_purges(console, broker):
    client = Client(broker, "lab")
    for number in range(1, 11):
        client.stomp.send("/queue/lab", str(number))
    console.open()
    console.expect_counters(waiting=10, enqueued=10, dequeued=0)
    console.follow("Queues")
    expect(console.rows.get_by_role("cell")).to_have_text(["lab", *numbers(10, 0, 0, 10, 0)])
    console.main.get_by_role("link", name="lab").click()
    expect(console.previews).to_have_text(numbers(*range(1, 11)))
    expect(console.why).to_contain_text("consumer")

    client.stomp.subscribe("/queue/lab", "1", ack="client-individual")
    transaction = client.stomp.begin()
    for _ in range(10):
        client.stomp.ack(client.receive().headers["ack"], transaction=transaction)
    console.expect_counters(waiting=0, in_flight=10, consumers=1, enqueued=10, dequeued=0)
    expect(console.why).to_contain_text("transaction")
    console.press("Refresh")
    expect(console.rows.filter(has_text="in flight")).to_have_count(10)
    console.press("Purge")
    expect(console.dialog).to_contain_text("There is no message to purge.")
    expect(console.dialog.get_by_role("button", name="Purge")).to_be_disabled()
    console.answer("Cancel")
    console.tab("Consumers")
    expect(console.rows).to_contain_text(["lab"])

    client.stomp.disconnect()
    console.expect_counters(waiting=10, in_flight=0, consumers=0, dequeued=0)
    console.tab("Messages")
    console.press("Purge")
    expect(console.dialog).to_contain_text("10 messages will be deleted")
    console.answer("Purge")
    expect(console.toast).to_have_text("Purged 10 messages.")
    console.expect_counters(waiting=0, enqueued=10, dequeued=10)
    expect(console.main).to_contain_text("No messages")


def test_a_dead_letter_is_retried(page, start_broker):
    broker = start_broker('[[policy]]\nqueue = "orders"\nredelivery = { attempts = 1 }')
    client, console = Client(broker, "shop"), Console(page, broker)
    client.stomp.subscribe("/queue/orders", "1", ack="client-individual")
    client.stomp.send("/queue/orders", "two espressos")
    client.stomp.nack(client.receive().headers["ack"])

    console.open("queues")
    console.main.get_by_role("link", name="ActiveMQ.DLQ").click()
    expect(console.rows.get_by_role("link")).to_have_text("orders")
    console.previews.click()
    assert "dlqDeliveryFailureCause" in [name for name, _, _ in console.values("Properties")]
    console.answer("Retry")
    expect(console.dialog).to_contain_text("1 message will go back")
    console.answer("Retry")
    assert client.receive().body == "two espressos"
    expect(console.toast).to_have_text("Retried 1 message.")
    expect(console.main).to_contain_text("No messages")


def test_markup_stays_text_wherever_a_client_can_put_it(console, broker, page):
    def expect_as_text(place, times=1):
        eventually(lambda: place.text_content().count(TAG), times)
        expect(page.locator("img[onerror], body script, b:text('bold')")).to_have_count(0)

    selector = f"note = '{MARKUP}'"
    message = dict.fromkeys(["id", "correlation_id", "type", "group"], MARKUP)
    message |= {"destination": TAG, "reply_to": TAG, "body": {"text": MARKUP}}
    console.post("messages", [message | {"properties": {MARKUP: 1, "note": MARKUP}}])
    console.post("subscriptions", {"topic": TAG, "name": MARKUP, "client_id": MARKUP, "selector": selector})
    client = Client(broker, MARKUP + "2")
    client.stomp.subscribe(f"/queue/{TAG}", "1", headers={"selector": f"NOT {selector}"})

    console.open("subscriptions")
    expect_as_text(console.rows, times=4)
    console.follow("Connections")
    expect_as_text(console.rows)
    console.follow("Queues")
    console.main.get_by_role("link", name=TAG).click()
    expect(console.main.get_by_role("heading", level=1)).to_have_text(TAG)
    expect(console.why).to_contain_text("<img src=x")
    console.tab("Consumers")
    expect_as_text(console.rows, times=2)
    console.tab("Messages")
    console.select(selector)
    console.press("Purge")
    expect_as_text(console.dialog, times=2)
    console.answer("Cancel")
    console.previews.click()
    expect(console.dialog.locator("pre")).to_have_text(MARKUP)
    expect_as_text(console.dialog, times=len(message) + 2)
    assert page.title() == f"{TAG} · postino"


def test_the_page_is_served_under_a_strict_policy(page, broker):
    policy = page.goto(broker.admin).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>bold</b>'")


def test_each_type_of_body_and_property_is_shown(console, page):
    def encoded(data):
        return base64.b64encode(data).decode()

    properties = {
        "a": True,
        "b": {"byte": -1},
        "c": 1,
        "d": 1.0,
        "e": {"long": str(2**63 - 1)},
        "f": {"float": "0.1"},
        "g": "caffè",
    }
    long_text = "0123456789" * 10_000
    bodies = [
        "empty",
        {"bytes": encoded(b"\x00\xffciao")},
        {"object": encoded(b"\xac\xed\x00\x05")},
        {"map": {"sizes": [1, 2], "tag": {"bytes": encoded(b"\x01\x02")}}},
        {"stream": [{"char": 65}, None]},
        {"text": long_text},
        {"bytes": encoded("caffè".encode())},
    ]
    console.post("messages", [{"destination": "all", "body": it, "properties": properties} for it in bodies])
    console.open("destination", target="queue://all")
    body = console.dialog.get_by_role("region", name="Body")

    def open_message(index):
        page.keyboard.press("Escape")
        console.previews.nth(index).click()

    open_message(0)
    expect(body).to_contain_text("empty")
    assert console.values("Properties") == [
        ("a", "true", "boolean"),
        ("b", "-1", "byte"),
        ("c", "1", "int"),
        ("d", "1.0", "double"),
        ("e", "9223372036854775807", "long"),
        ("f", "0.1", "float"),
        ("g", "caffè", "string"),
    ]
    open_message(1)
    expect(body.locator("pre")).to_have_text("000000 00 ff 63 69 61 6f ..ciao")
    open_message(2)
    expect(body).to_contain_text(re.compile("object.*ac ed 00 05"))
    open_message(3)
    assert console.values("Body") == [("sizes", "[1, 2]", "list"), ("tag", "01 02", "bytes")]
    open_message(4)
    assert console.values("Body") == [("0", "A", "char"), ("1", "null", "null")]
    open_message(5)
    expect(body).to_contain_text("only its start is shown")
    expect(body.locator("pre")).to_have_text(long_text[: 64 * 1024])
    with page.expect_download() as saved:
        console.answer("Save body")
    assert saved.value.path().read_text() == long_text
    open_message(6)
    expect(body.locator("pre")).to_have_text(["caffè", "000000 63 61 66 66 c3 a8 caff.."])


def test_a_send_is_typed_and_a_mistake_keeps_the_form(console, broker):
    console.open("queues")
    console.press("New queue")
    console.dialog.get_by_label("Name").fill("orders")
    console.answer("Create")
    console.press("Send")
    console.dialog.get_by_label("Body type").select_option("bytes")
    console.dialog.get_by_label("hexadecimal").fill("00 ff")
    console.answer("Add property")
    console.dialog.get_by_label("Property 1 name").fill("size")
    console.dialog.get_by_label("Property 1 type").select_option("short")
    console.dialog.get_by_label("Property 1 value").fill("70000")
    console.answer("Send")
    expect(console.dialog.get_by_role("alert")).to_contain_text("is not a short")
    console.dialog.get_by_label("Property 1 value").fill("7")
    console.answer("Send")
    expect(console.previews).to_contain_text(["00 ff"])
    [message] = broker.get("/api/messages?target=orders")["messages"]
    assert (message["body"], message["properties"]) == ({"bytes": "AP8="}, {"size": {"short": 7}})


def test_messages_are_paged_selected_moved_and_deleted(console, broker):
    console.fill_queue("orders", 60)
    console.open("destination", target="queue://orders")
    expect(console.previews).to_have_text(numbers(*range(1, 26)))
    console.press("Next page")
    expect(console.previews).to_have_text(numbers(*range(26, 51)))
    console.press("Previous page")
    expect(console.previews.first).to_have_text("1")
    console.select("n >")
    expect(console.main.get_by_role("alert")).to_contain_text(re.compile("selector", re.IGNORECASE))

    # The selector counts although it was only typed.
    console.main.get_by_label("Selector").fill("n > 3")
    console.press("Move")
    expect(console.dialog).to_contain_text("57 messages will be moved")
    console.post("messages", [{"destination": "orders", "body": {"text": "late"}, "properties": {"n": 61}}])
    console.dialog.get_by_label("Move to").fill("later")
    console.answer("Move")
    # What came after the count was not agreed to.
    expect(console.previews).to_have_text(["late"])
    assert broker.counters("later")["waiting"] == 57

    console.select("")
    expect(console.previews).to_have_count(4)
    console.previews.nth(1).click()
    console.answer("Delete")
    expect(console.dialog).to_contain_text("1 message will be deleted")
    console.answer("Delete")
    expect(console.previews).to_have_text(numbers(1, 3, "late"))
    console.press("Delete")
    expect(console.dialog).to_contain_text("with its 3 messages")
    console.answer("Delete")
    expect(console.rows.get_by_role("link")).to_have_text(["later"])


def test_deleting_a_message_spares_another_that_has_taken_its_place(console):
    console.fill_queue("orders", 1)
    console.open("destination", target="queue://orders")
    console.previews.first.click()
    console.call("DELETE", "destinations?target=orders")
    console.fill_queue("orders", 1)
    console.answer("Delete")
    expect(console.dialog).to_contain_text("There is no message to delete")


def test_a_long_list_is_paged_searched_and_sorted_by_the_broker(console, page):
    console.post("messages", [{"destination": f"q{n:03}"} for n in [*range(120), 77]])
    names = console.rows.get_by_role("link")
    console.open("queues")
    expect(console.main).to_contain_text("1–50 of 120")
    console.press("Next page")
    expect(names).to_have_text([f"q{n:03}" for n in range(50, 100)])
    console.main.get_by_role("searchbox").fill("Q07")
    expect(console.main).to_contain_text("1–10 of 10")
    console.press("Waiting")
    expect(names.first).to_have_text("q077")
    names.first.click()
    console.expect_counters(waiting=2)
    page.go_back()
    expect(console.main.get_by_role("searchbox")).to_have_value("Q07")
    expect(names.first).to_have_text("q077")


def test_a_subscription_is_made_tailed_paused_and_resumed(console, broker):
    console.open("subscriptions")
    console.press("New subscription")
    for label, text in {"Topic": "prices", "Name": "audit", "Client id": "ledger"}.items():
        console.dialog.get_by_label(label).fill(text)
    console.answer("Create")
    console.rows.get_by_role("link", name="prices").click()
    console.tab("Tail")
    console.press("Watch")
    expect(console.main).to_contain_text("Messages show here")
    console.fill_queue("topic://prices", 2)
    expect(console.previews).to_have_text(numbers(2, 1))

    console.tab("Subscriptions")
    console.rows.get_by_role("link", name="audit").click()
    expect(console.previews).to_have_text(numbers(1, 2))
    console.press("Pause")
    expect(console.why).to_contain_text("paused")
    client = Client(broker, "ledger")
    client.stomp.subscribe("/topic/prices", "1", headers={"activemq.subscriptionName": "audit"})
    console.expect_counters(consumers=1, waiting=2)
    console.press("Resume")
    assert client.receive().body == "1"

    console.follow("Connections")
    console.press("Disconnect")
    expect(console.dialog).to_contain_text("1 consumer will be closed")
    console.answer("Disconnect")
    expect(console.main).to_contain_text("Nobody is connected")
    eventually(client.stomp.is_connected, False)


def test_a_schedule_is_listed_and_cancelled(console, broker):
    tomorrow = int(time.time() + 86_400) * 1000
    later = [
        {"destination": "orders", "delivery_time": tomorrow + n, "body": {"text": str(n)}} for n in (2, 1)
    ]
    console.post("messages", later)
    console.open("schedules")
    expect(console.previews).to_have_text(numbers(1, 2))
    console.previews.first.click()
    console.answer("Unschedule")
    expect(console.dialog).to_contain_text("1 scheduled message will be deleted")
    console.answer("Unschedule")
    expect(console.previews).to_have_text(numbers(2))


def test_a_backup_is_saved(console, page):
    console.open()
    console.press("Back up")
    with page.expect_download() as saved:
        console.answer("Download")
    with tarfile.open(saved.value.path()) as backup:
        assert any(name.endswith("CURRENT") for name in backup.getnames())


def test_a_broker_with_users_asks_for_a_login(page, start_broker):
    def log_in(user, password):
        page.get_by_label("User", exact=True).fill(user)
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")

    command = [os.environ["POSTINO_BIN"], "user", "hash"]
    hashed = subprocess.check_output(command, input=PASSWORD + "\n", encoding="utf-8").strip()
    console = Console(page, start_broker(USERS.format(hashed=hashed)))
    console.open("connections")
    expect(page.get_by_label("User", exact=True)).to_be_focused()
    log_in("anna", "wrong")
    expect(console.main.get_by_role("alert")).to_be_visible()
    log_in("anna", PASSWORD)
    expect(console.main).to_contain_text("Nobody is connected")
    expect(page.get_by_role("banner")).to_contain_text("anna")
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0

    page.get_by_role("button", name="Log out").click()
    log_in("bruno", PASSWORD)
    expect(console.main.get_by_role("alert")).to_contain_text("bruno")


def test_a_queue_is_found_read_and_purged_by_keyboard(console, page):
    keys = page.keyboard
    console.fill_queue("orders", 3)
    console.fill_queue("invoices", 1)
    console.open()
    tab_to(page, page.get_by_role("navigation").get_by_role("link", name="Queues"))
    keys.press("Enter")
    expect(console.main).to_be_focused()
    keys.press("/")
    keys.type("ord")
    expect(console.rows).to_have_count(1)
    tab_to(page, console.rows.get_by_role("link"))
    keys.press("Enter")

    tab_to(page, console.main.get_by_role("tab", name="Messages"))
    keys.press("ArrowRight")
    expect(console.main).to_contain_text("No consumers")
    keys.press("ArrowLeft")
    first = console.rows.first.get_by_role("button")
    tab_to(page, first)
    keys.press("Enter")
    assert console.values("Properties") == [("n", "1", "int")]
    keys.press("Escape")
    expect(first).to_be_focused()

    keys.press("/")
    keys.type("n < 3\n")
    expect(console.previews).to_have_text(numbers(1, 2))
    tab_to(page, console.main.get_by_role("button", name="Purge"))
    keys.press("Enter")
    expect(console.dialog).to_contain_text("2 messages")
    expect(console.dialog.get_by_role("button", name="Cancel")).to_be_focused()
    keys.press("Tab")
    keys.press("Enter")
    console.expect_counters(waiting=1)


def test_a_poll_that_reorders_rows_keeps_focus_and_selection(console, page):
    console.fill_queue("first", 2)
    console.fill_queue("second", 1)
    console.open("queues", sort="waiting")
    names, second = console.rows.get_by_role("link"), console.main.get_by_role("link", name="second")
    second.select_text()
    second.focus()
    console.fill_queue("second", 2)
    expect(names).to_have_text(["second", "first"])
    expect(second).to_be_focused()
    assert page.evaluate("String(getSelection())") == "second"


def test_polling_stops_while_the_tab_is_hidden(console, page):
    # A headless page is always in sight.
    set_hidden = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.clock.install()
    console.open()
    console.expect_counters(waiting=0)
    page.evaluate(set_hidden, True)
    page.evaluate("() => { const real = fetch; calls = 0; fetch = (...all) => (calls++, real(...all)); }")
    console.fill_queue("orders", 1)
    page.clock.run_for("05:00")
    assert page.evaluate("calls") == 0
    page.evaluate(set_hidden, False)
    console.expect_counters(waiting=1)
    assert page.evaluate("calls") > 0


def test_the_charts_follow_traffic_and_the_page_outlasts_a_restart(console, broker):
    depth = console.main.get_by_role("region", name="Depth")
    console.open()
    expect(depth).to_contain_text("Waiting0")
    console.fill_queue("orders", 7)
    expect(depth).to_contain_text("Waiting7")
    line = console.main.get_by_role("region", name="Rate").locator(".rate_in .line")
    # A point of the line is off the floor, which is at 100.
    expect(line).to_have_attribute("d", re.compile(r" \d\d?\.\d"))
    broker.kill()
    expect(console.main.get_by_role("alert")).to_contain_text("does not answer")
    broker.start()
    console.fill_queue("orders", 1)
    console.expect_counters(waiting=8)
    expect(console.main.get_by_role("alert")).to_have_count(0)


def test_every_page_fits_a_phone(console, broker, page):
    def expect_to_fit():
        expect(page.locator(".loading")).to_have_count(0)
        overflows = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.className)"
        assert page.locator("html, .card, .scroller, .tiles, dialog").evaluate_all(overflows) == []

    name = "w" * 200
    console.post("subscriptions", {"topic": name, "name": name, "client_id": name})
    message = {"destination": name, "body": {"text": name}, "properties": {name: name}}
    console.post("messages", [message, message | {"delivery_time": int(time.time() + 3600) * 1000}])
    Client(broker, name + "2")
    page.set_viewport_size({"width": 360, "height": 740})
    console.open()
    for section in SECTIONS:
        console.follow(section)
        expect(console.main.get_by_role("heading", level=1)).to_have_text(section)
        expect_to_fit()
    console.open("destination", target=name)
    console.previews.click()
    expect_to_fit()
