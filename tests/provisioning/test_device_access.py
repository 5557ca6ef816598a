"""A tag's magnetometer login, on real Mosquitto."""

from provisioning.test_broker_access import PATIENCE_S, TOPICS, broker, login  # noqa: F401


def test_a_device_may_publish_its_own_samples_and_nothing_else(broker, login, chirpfix, site_file):  # noqa: F811
    site_file.write_text(site_file.read_text() + "[tags.phone]\ncode = 4\nmagnetometer = true\n")
    assert [row["name"] for row in chirpfix("provision", site_file) if row["role"] == "device"] == ["phone"]
    with broker() as connect:
        phone, hub = connect(credential := login("devices/phone")), connect(login("hub"))
        subscriber, door = connect(login("subscribers/subscriber")), connect(login("anchors/door"))
        for client in (phone, subscriber, door):
            client.subscribe_to_all()
        assert phone.may_publish(TOPICS.magnetometer("phone")) and door.may_publish(TOPICS.radio("door"))
        others = [TOPICS.magnetometer("badge"), TOPICS.room("phone"), TOPICS.tag("phone", "fix"), TOPICS.radio("phone")]
        assert not any(map(phone.may_publish, others))
        assert all(map(hub.may_publish, [TOPICS.scan("window"), TOPICS.scan("door"), TOPICS.room("phone")]))
        assert door.messages.get(timeout=PATIENCE_S) == TOPICS.scan("door")
        assert subscriber.messages.get(timeout=PATIENCE_S) == TOPICS.room("phone")
        assert phone.may_publish(TOPICS.magnetometer("phone")) and phone.messages.empty()
    chirpfix("provision", site_file, "--revoke", "phone")
    with broker() as connect:
        assert connect(credential).greeting == "Not authorized"
