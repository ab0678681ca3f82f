"""Fixtures: real broker processes, and pages in headless Chromium."""

import os
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from broker import PATIENCE, Broker

# Chromium must talk to nothing but the page.
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
def start_broker(tmp_path):
    """`start_broker(config_text)` gives a running `Broker`, which ends with the test."""
    brokers = []

    def start(config="", **options):
        brokers.append(Broker(tmp_path / f"broker-{len(brokers)}", config, **options))
        return brokers[-1].start()

    yield start
    for broker in brokers:
        broker.kill()
        shutil.rmtree(broker.data, ignore_errors=True)
    for broker in brokers:
        log = broker.log.read_text()
        print(log)
        assert "panicked" not in log


@pytest.fixture
def broker(start_broker):
    """A running broker with the default settings."""
    return start_broker()


@pytest.fixture
def guarded(start_broker, tmp_path):
    """A broker on TLS, with its `certificate`. Its user anna, with `password`, may use only `orders`."""
    certificate, key, password = tmp_path / "broker.pem", tmp_path / "broker.key", "a:\\b"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    hashed = subprocess.check_output([os.environ["POSTINO_BIN"], "user", "hash"], input=password, text=True)
    config = f"""
        listen = ["ssl://127.0.0.1:0"]
        queues = ["orders"]
        tls = {{ certificate = "{certificate}", key = "{key}" }}
        role.shop = {{ send = ["queue://orders"], consume = ["queue://orders"] }}
        user.anna = {{ password_hash = "{hashed.strip()}", roles = ["shop"] }}
    """
    broker = start_broker(config, listen=False)
    broker.certificate, broker.password = certificate, password
    return broker


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not on PATH"
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """A page in a fresh profile; `page.context.new_page()` opens more. An uncaught error fails the test."""
    context = browser.new_context()
    context.set_default_timeout(PATIENCE * 1000)
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert errors == []
