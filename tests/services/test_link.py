"""The link and the connection file, against real Mosquitto."""

import pytest

from chirpfix import link as link_module
from chirpfix.connection import Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.link import Link
from chirpfix.live_messages import Online
from chirpfix.site import parse_site
from live import Mosquitto, collect, eventually, free_port


def test_a_connection_file_comes_back_as_written_and_never_shows_its_password(tmp_path):
    connection = Connection(site="lab", name="door", broker="mqtts://hub.local", password='s3"cret', ca="A\nB\n")
    (tmp_path / "door.toml").write_text(connection.to_toml())
    assert load_connection(tmp_path / "door.toml") == connection
    assert (connection.address.port, "cret" in repr(connection)) == (8883, False)


@pytest.mark.parametrize("broker", ["mqtt://me:s3cret@hub", "http://hub", "hub:s3cret", "mqtt://", "a..b"])
def test_a_bad_broker_address_is_refused_without_repeating_it(broker):
    with pytest.raises(ChirpfixError, match="broker") as refusal:
        parse_site(f'broker = "{broker}"')
    assert "s3cret" not in str(refusal.value)


def test_a_name_cannot_reach_into_other_topics():
    with pytest.raises(ValueError, match="a name"):
        Connection(site="lab", name="door/#")


@pytest.mark.parametrize("words", [["hub"], ["status"], ["record", "-o", "x"], ["nmea", "--tag", "t", "--port", "x"]])
def test_a_broker_that_is_down_gets_a_message_with_the_next_step(refusal, tmp_path, words):
    port = free_port()
    (tmp_path / "site.toml").write_text(f'broker = "127.0.0.1:{port}"\n[anchors.door]\n')
    message = refusal(*words, tmp_path / "site.toml")
    assert f"127.0.0.1:{port}" in message and "start mosquitto" in message


def test_tls_against_a_plain_broker_says_to_check_the_scheme(mosquitto):
    connection = Connection(site="lab", broker=mosquitto.url.replace("mqtt:", "mqtts:"))
    with Link(connection) as link, pytest.raises(ChirpfixError, match='"mqtts://" or "mqtt://"'):
        link.require_connection()


def test_state_and_subscriptions_return_after_a_broker_restart_but_old_messages_do_not(mosquitto):
    link = mosquitto.link("lab", online_topic="lab/online")
    heard = collect(link, "lab/news", bytes)
    mosquitto.kill()
    eventually(lambda: link.problem)
    link.publish("lab/news", b"old")
    mosquitto.start()
    eventually(lambda: link.connected)
    link.publish("lab/news", b"new")
    link.settle()
    link.deliver()
    later = mosquitto.link("lab")
    online = collect(later, "lab/online", Online)
    later.deliver()
    assert (heard, online, link.drops()) == ([b"new"], [Online(online=True)], {"no_broker": 1})


def test_a_full_inbox_drops_its_oldest(mosquitto, monkeypatch):
    monkeypatch.setattr(link_module, "INBOX_MESSAGES", 5)
    link = mosquitto.link("lab")
    numbers = collect(link, "lab/count", int)
    for number in range(8):
        link.publish("lab/count", number)
    link.settle()
    link.deliver()
    assert (numbers, link.drops()) == ([3, 4, 5, 6, 7], {"backlog": 3})


@pytest.mark.parametrize(("login", "report", "repeats"), [("hub", "hub", 0), ("anchors/door", "anchor/door", 3)])
def test_a_namesake_that_ends_does_not_leave_a_service_offline(chirpfix, program, tmp_path, login, report, repeats):
    """The hub may read its own topic, and an anchor may not. The NMEA bridge takes a repeat for a new hub."""
    (tmp_path / "lab.toml").write_text('name = "lab"\n[anchors.door]')
    chirpfix("provision", tmp_path / "lab.toml", "--host", "127.0.0.1", "--port", port := free_port())
    secrets, now_s = tmp_path / "lab-secrets", 0.0
    connection = load_connection(secrets / f"{login}.toml")
    topic = f"{connection.topics.root}/{report}/online"

    def said_in(periods, *links):
        nonlocal now_s
        for link in links * periods:
            now_s += link_module.REPEAT_ONLINE_S
            link.settle()
            link.deliver()
            link.settle()
        watcher.settle()
        watcher.deliver()
        said = [message.online for message in heard]
        heard.clear()
        return said

    with Mosquitto(program("mosquitto"), secrets / "mosquitto.conf", port) as broker:
        broker.start()
        watcher = broker.enter_context(Link(load_connection(secrets / "subscribers/subscriber.toml")))
        watcher.require_connection()
        heard = collect(watcher, topic, Online)
        service = broker.enter_context(Link(connection, topic, lambda: now_s))
        with Link(connection, topic, lambda: now_s) as namesake:
            service.require_connection(), namesake.require_connection()
            assert set(said_in(3, service, namesake)) == {True}
        assert said_in(1, service) == [False, True]
        assert said_in(3, service) == [True] * repeats
