"""AMQP 1.0 through rhea. The scenarios are in rhea.mjs."""

import json
import subprocess
from pathlib import Path

import pytest

from broker import PATIENCE

RESULTS = {
    "volume": True,
    "bodies": ["caffè 😀", {"cups": 2, "extras": ["milk"]}, [1, "two"], True],
    "selecting": [2, 3],
    "draining": [["a", "b"], 0],
    "outcomes": [[0, 0, 1], ["parcel"]],
    "replying": ["pong", "m1"],
    "subscribing": ["missed"],
    "refusing": "amqp:not-found",
}


@pytest.mark.parametrize("scenario", RESULTS)
def test_rhea_gets_what_each_scenario_expects(broker, scenario):
    command = ["node", Path(__file__).with_name("rhea.mjs"), str(broker.port), scenario]
    assert json.loads(subprocess.check_output(command, timeout=PATIENCE)) == RESULTS[scenario]
