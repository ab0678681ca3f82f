"""The metrics and the API's description, as the tools that read them judge them."""

import json
import subprocess
from urllib.request import Request, urlopen

from openapi_spec_validator import validate


def call(broker, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(broker.admin + path, data, {"Content-Type": "application/json"})) as answer:
        return answer.read().decode()


def test_promtool_accepts_the_metrics_whatever_the_names(broker):
    odd = 'a "b" \\ {c}\nd é'
    call(broker, "/api/subscriptions", {"topic": odd, "name": odd, "client_id": odd})
    call(broker, "/api/messages", [{"destination": kind + odd} for kind in ("queue://", "topic://")])
    metrics = call(broker, "/metrics")

    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics, text=True, capture_output=True, check=False
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    series = [line.split("{")[0] for line in metrics.splitlines() if not line.startswith("#")]
    assert series.count("postino_destination_enqueued_total") == 2
    assert series.count("postino_subscription_oldest_message_age_seconds") == 1


def test_the_description_is_valid_openapi(broker):
    description = json.loads(call(broker, "/api/openapi.json"))
    validate(description)
    assert description["paths"]["/api/why"]["get"]["summary"] == "Why messages are not moving."
