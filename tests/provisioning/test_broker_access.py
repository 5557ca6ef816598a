"""Who real Mosquitto lets in, with the files that `provision` wrote."""

import queue
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager

import paho.mqtt.client as mqtt
import pytest
from msgspec.structs import replace

from chirpfix.connection import load_connection
from chirpfix.topics import Topics
from chirpfix_tools.provisioning.certificates import new_authority

PATIENCE_S = 30
TOPICS = Topics("lab")


class Client:
    def __init__(self, connection):
        self.answers, self.messages = queue.Queue(), queue.Queue()
        self.mqtt = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        context = ssl.create_default_context(cadata=connection.ca)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # Python 3.13's default
        self.mqtt.tls_set_context(context)
        self.mqtt.username_pw_set(connection.user, connection.password)
        self.mqtt.on_connect = self.mqtt.on_publish = self.mqtt.on_subscribe = lambda *a: self.answers.put(a[3])
        self.mqtt.on_message = lambda *a: self.messages.put(a[2].topic)
        self.mqtt.connect(connection.address.host, connection.address.port)
        self.mqtt.loop_start()
        self.greeting = str(self.answers.get(timeout=PATIENCE_S))

    def may_publish(self, topic):
        self.mqtt.publish(topic, b"{}", qos=1)
        return not self.answers.get(timeout=PATIENCE_S).is_failure

    def subscribe_to_all(self):
        self.mqtt.subscribe("#", qos=1)
        self.answers.get(timeout=PATIENCE_S)

    def close(self):
        self.mqtt.disconnect()
        self.mqtt.loop_stop()


@pytest.fixture
def login(chirpfix, site_file, secrets):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    chirpfix("provision", site_file, "--host", "127.0.0.1", "--port", port)
    return lambda name: load_connection(secrets / f"{name}.toml")


@pytest.fixture
def broker(program, login, secrets):
    """Starts Mosquitto on the folder as it is then, and yields a function that connects a client."""

    @contextmanager
    def running():
        with ExitStack() as stack:
            process = stack.enter_context(subprocess.Popen([program("mosquitto"), "-c", secrets / "mosquitto.conf"]))
            stack.callback(process.terminate)

            def connect(connection):
                deadline = time.monotonic() + PATIENCE_S
                while True:
                    try:
                        client = Client(connection)
                        stack.callback(client.close)
                        return client
                    except ConnectionRefusedError:
                        assert process.poll() is None and time.monotonic() < deadline
                        time.sleep(0.02)

            yield connect

    return running


def test_an_anchors_arrival_reaches_the_hub_over_tls(broker, login):
    with broker() as connect:
        hub = connect(login("hub"))
        hub.subscribe_to_all()
        assert connect(login("anchors/door")).may_publish(TOPICS.anchor("door", "arrival"))
        assert hub.messages.get(timeout=PATIENCE_S) == TOPICS.anchor("door", "arrival")


def test_a_wrong_password_and_an_anonymous_client_are_refused(broker, login):
    door = login("anchors/door")
    with broker() as connect:
        assert connect(door).greeting == "Success"
        assert connect(replace(door, password=login("anchors/window").password)).greeting == "Not authorized"
        assert connect(replace(door, user=None, password=None)).greeting == "Not authorized"


def test_an_anchor_may_write_only_its_own_topics(broker, login):
    with broker() as connect:
        door = connect(login("anchors/door"))
        assert door.may_publish(TOPICS.anchor("door", "status"))
        others = [TOPICS.anchor("window", "arrival"), TOPICS.tag("badge", "fix"), TOPICS.command("door", "record")]
        assert not any(map(door.may_publish, [*others, TOPICS.layout, TOPICS.set_mute]))


def test_a_subscriber_reads_fixes_but_no_sound_and_writes_nothing(broker, login):
    with broker() as connect:
        subscriber, hub = connect(login("subscribers/subscriber")), connect(login("hub"))
        subscriber.subscribe_to_all()
        for topic in (TOPICS.tag("badge", "fix"), TOPICS.anchor("subscriber", "arrival"), TOPICS.set_mute):
            assert not subscriber.may_publish(topic)
        assert hub.may_publish(TOPICS.anchor("door", "sound")) and hub.may_publish(TOPICS.tag("badge", "fix"))
        assert subscriber.messages.get(timeout=PATIENCE_S) == TOPICS.tag("badge", "fix")


def test_home_assistant_may_find_the_site_and_mute_it_but_write_no_fix(broker, login, chirpfix, site_file):
    chirpfix("provision", site_file, "--subscriber", "home-assistant")
    with broker() as connect:
        assistant, discovery = connect(login("subscribers/home-assistant")), TOPICS.discovery("homeassistant", "badge")
        assistant.subscribe_to_all()
        assert connect(login("hub")).may_publish(discovery)
        assert assistant.messages.get(timeout=PATIENCE_S) == discovery
        assert assistant.may_publish(TOPICS.set_mute) and assistant.may_publish("homeassistant/status")
        assert not assistant.may_publish(TOPICS.tag("badge", "fix"))


def test_an_anchor_reads_its_own_commands_and_no_fixes(broker, login):
    with broker() as connect:
        door, hub = connect(login("anchors/door")), connect(login("hub"))
        door.subscribe_to_all()
        for topic in (TOPICS.tag("badge", "fix"), TOPICS.command("window", "ping"), TOPICS.command("door", "ping")):
            assert hub.may_publish(topic)
        assert door.messages.get(timeout=PATIENCE_S) == TOPICS.command("door", "ping")


def test_a_revoked_anchor_is_refused_and_stays_so(broker, login, chirpfix, site_file):
    lost, window = login("anchors/door"), login("anchors/window")
    chirpfix("provision", site_file, "--revoke", "door")
    chirpfix("provision", site_file)
    with broker() as connect:
        assert connect(lost).greeting == "Not authorized"
        assert connect(window).greeting == "Success"


def test_a_replacement_takes_the_name_and_the_old_pi_is_refused(broker, login, chirpfix, site_file):
    lost = login("anchors/door")
    chirpfix("provision", site_file, "--revoke", "door")
    chirpfix("provision", site_file, "--replace", "door")
    with broker() as connect:
        assert connect(lost).greeting == "Not authorized"
        assert connect(login("anchors/door")).may_publish(TOPICS.anchor("door", "arrival"))


def test_another_sites_authority_does_not_vouch_for_the_broker(broker, login):
    with broker() as connect, pytest.raises(ssl.SSLCertVerificationError):
        connect(replace(login("hub"), ca=new_authority("lab").certificate.decode()))
