"""A broker process for one test."""

import json
import os
import subprocess
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

# How many seconds a test waits for something that must happen.
PATIENCE = 30


def eventually(look, expected):
    """Waits until `look()` gives `expected`, for what no event announces."""
    deadline = time.monotonic() + PATIENCE
    while (found := look()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found == expected


class Broker:
    """`postino serve` on a folder of its own. A later start keeps the data and the ports.

    `host` and `port` are the first listener's, `urls` lists all of them, and `admin` is the HTTP address.
    With `listen=False` the configuration names the listeners.
    """

    def __init__(self, folder: Path, config: str = "", env: dict | None = None, listen: bool = True):
        folder.mkdir(exist_ok=True)
        self.data, self.log, self.config = folder / "data", folder / "broker.log", folder / "postino.toml"
        self.config.write_text(config)
        self.env = env or {}
        self.listen = listen
        self.host, self.port = "127.0.0.1", 0
        self.admin = "http://127.0.0.1:0"
        self.urls = []
        self.process = None

    @property
    def address(self):
        return f"{self.host}:{self.port}"

    def start(self):
        command = [os.environ["POSTINO_BIN"], "serve", "--config", self.config, "--data", self.data]
        command += ["--admin", self.admin]
        command += ["--listen", self.address] if self.listen else []
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | self.env
            )
        self.urls = []
        for line in self.process.stdout:
            match line.split():
                case ["listen", url, *_]:
                    self.urls.append(url)
                case ["admin", url, *_]:
                    first = urlsplit(self.urls[0])
                    self.host, self.port, self.admin = first.hostname, first.port, url
                    return self
        raise RuntimeError(f"the broker ended before it was ready:\n{self.log.read_text()}")

    def stop(self):
        """SIGTERM, which must end the process with status 0."""
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0, self.log.read_text()

    def kill(self):
        """SIGKILL."""
        if self.process and self.process.returncode is None:
            self.process.kill()
            self.process.communicate()

    def restart(self):
        self.stop()
        self.start()

    def kill_and_restart(self):
        self.kill()
        self.start()

    def get(self, path):
        """The JSON at this path of the admin port."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.admin + path, timeout=PATIENCE) as response:
            return json.load(response)

    def counters(self, name):
        """A destination's counters, or nothing if it does not exist."""
        return next((row for row in self.get("/api/destinations") if row["name"] == name), {})
