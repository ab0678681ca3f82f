"""The web console as an operator uses it, and the clients that give it something to show."""

import json
import queue
import urllib.request
from urllib.parse import urlencode

import stomp
from playwright.sync_api import expect

from broker import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


class Console:
    """Finds things by their roles and names, as a screen reader would."""

    def __init__(self, page, broker):
        self.page, self.broker = page, broker
        self.main = page.get_by_role("main")
        self.dialog = page.get_by_role("dialog").last
        self.rows = self.main.locator("tbody tr")
        self.previews = self.main.locator(".preview")
        self.why = self.main.get_by_role("region", name="Why")
        self.toast = page.locator("#toasts")

    def open(self, name="", **params):
        self.page.goto(f"{self.broker.admin}/#/{name}?{urlencode(params)}")

    def follow(self, section):
        self.page.get_by_role("navigation").get_by_role("link", name=section).click()

    def press(self, name):
        self.main.get_by_role("button", name=name, exact=True).click()

    def answer(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()

    def tab(self, name):
        self.main.get_by_role("tab", name=name).click()

    def select(self, selector):
        self.main.get_by_label("Selector").fill(selector)
        self.page.keyboard.press("Enter")

    def expect_counters(self, **counters):
        for name, count in counters.items():
            tile = self.main.get_by_role("group", name=name.replace("_", " "))
            expect(tile.locator("strong")).to_have_text(f"{count:,}")

    def values(self, part):
        """The name, value and type of each property, or of each entry of the body."""
        rows = self.dialog.get_by_role("region", name=part).get_by_role("row")
        expect(rows.first).to_be_visible()
        return [tuple(row.locator("th, td").all_text_contents()) for row in rows.all()]

    def post(self, path, body):
        self.call("POST", path, json.dumps(body).encode())

    def call(self, method, path, body=None):
        """Goes to the API directly, to set a scene."""
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.broker.admin}/api/{path}", body, headers, method=method)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE).close()

    def fill_queue(self, name, count):
        """Its messages have the numbers from 1, as their text and as the property `n`."""
        messages = [
            {"destination": name, "body": {"text": str(n)}, "properties": {"n": n}}
            for n in range(1, count + 1)
        ]
        self.post("messages", messages)


class Client(stomp.ConnectionListener):
    """A STOMP connection, and what it has been sent."""

    def __init__(self, broker, client_id):
        self.frames = queue.Queue()
        self.stomp = stomp.Connection12([(broker.host, broker.port)], auto_content_length=False)
        self.stomp.set_listener("", self)
        self.stomp.connect(wait=True, headers={"client-id": client_id})

    def on_message(self, frame):
        self.frames.put(frame)

    def receive(self):
        return self.frames.get(timeout=PATIENCE)
