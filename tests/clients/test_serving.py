"""The process, as a supervisor and a browser see it."""


def test_a_killed_broker_comes_back_on_its_ports(broker, page):
    before = broker.address, broker.admin
    broker.kill_and_restart()
    assert (broker.address, broker.admin) == before
    assert page.goto(f"{broker.admin}/readyz").text() == "ready\n"
