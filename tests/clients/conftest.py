"""Fixtures: real broker processes, and pages in headless Chromium."""

import shutil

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
