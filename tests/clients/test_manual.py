"""The Python programs of the README and docs/. Each sends one order, and may take and print it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from broker import PATIENCE, eventually

ROOT = Path(__file__).parents[2]
PROGRAMS = [
    pytest.param(program, id=page.name)
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    for program in re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))
]
assert PROGRAMS


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_of_the_manual_passes_its_order(broker, program):
    assert "61616" in program
    command = [sys.executable, "-c", program.replace("61616", str(broker.port))]
    printed = subprocess.check_output(command, text=True, timeout=PATIENCE)
    assert printed in ("", "two espressos\n")
    expected = [1, 1 if printed else 0]
    eventually(lambda: [broker.counters("orders").get(it) for it in ("enqueued", "dequeued")], expected)
