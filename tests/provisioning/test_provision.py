"""What `chirpfix provision` keeps in a site's folder."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from cryptography import x509

from chirpfix.connection import load_connection
from chirpfix_tools.cli import main
from chirpfix_tools.connecting import connected
from chirpfix_tools.provisioning.folder import Settings
from live import Mosquitto, free_port


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_second_run_changes_nothing(chirpfix, site_file, secrets):
    assert {row["state"] for row in chirpfix("provision", site_file, "--hub", "door", "--port", 9000)} == {"new"}
    before = contents(secrets)
    assert {row["state"] for row in chirpfix("provision", site_file)} == {"kept"}
    assert contents(secrets) == before
    assert load_connection(secrets / "anchors/window.toml").broker == "mqtts://lab-door.local:9000"


@pytest.mark.parametrize(
    ("options", "news"), [([], False), (["--host", "a.lan", "--host", "b.lan"], True), (["--revoke", "door"], True)]
)
def test_it_says_when_running_pis_need_telling(chirpfix, site_file, options, news):
    chirpfix("provision", site_file, "--host", "a.lan")
    assert ("chirpfix update" in CliRunner().invoke(main, ["provision", str(site_file), *options]).stderr) == news


def test_only_the_owner_can_read_the_folder(chirpfix, site_file, secrets):
    chirpfix("provision", site_file)
    assert [path for path in [secrets, *secrets.rglob("*")] if path.stat().st_mode & 0o077] == []


def test_a_new_anchor_and_a_new_address_keep_the_passwords_and_the_owners_keys(chirpfix, site_file, secrets):
    chirpfix("provision", site_file)
    door = secrets / "anchors/door.toml"
    door.write_text(door.read_text().replace("hw:CARD=sndrpigooglevoi,DEV=0", "hw:CARD=USB"))
    old = load_connection(door)
    site_file.write_text(site_file.read_text() + "[anchors.shelf]\n")
    states = {row["name"]: row["state"] for row in chirpfix("provision", site_file, "--host", "Hub.Example")}
    new = load_connection(door)
    assert (states["shelf"], states["door"]) == ("new", "changed")
    assert (new.password, new.ca, new.device, new.address.host) == (old.password, old.ca, "hw:CARD=USB", "hub.example")


@pytest.mark.parametrize("epoch_s", [1_000_000_000, 4_000_000_000])
def test_the_certificate_is_good_whatever_date_a_pi_believes(chirpfix, program, site_file, secrets, epoch_s):
    chirpfix("provision", site_file)
    check = ["-x509_strict", "-purpose", "sslserver", "-verify_hostname", "lab-hub.local", "-attime", str(epoch_s)]
    done = subprocess.run([program("openssl"), "verify", *check, "-CAfile", "ca.crt", "server.crt"], cwd=secrets)
    assert done.returncode == 0


def test_the_certificate_meets_apples_rules_for_a_server(chirpfix, site_file, secrets):
    """https://support.apple.com/en-us/103769"""
    chirpfix("provision", site_file)
    served = x509.load_pem_x509_certificate((secrets / "server.crt").read_bytes())
    begins, ends = served.not_valid_before_utc, served.not_valid_after_utc
    assert begins < datetime(2019, 7, 1, tzinfo=UTC) or ends - begins <= timedelta(days=825)
    assert x509.OID_SERVER_AUTH in served.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    assert x509.DNSName("lab-hub.local") in served.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert served.signature_hash_algorithm.name == "sha256"


def test_under_debians_settings_the_broker_needs_no_database_and_logs_to_no_file(
    chirpfix, program, site_file, secrets, tmp_path
):
    chirpfix("provision", site_file, "--host", "127.0.0.1", "--port", port := free_port())
    (card := tmp_path / "card").mkdir()
    (card / "mosquitto.db").write_bytes(bytes(300))  # as a power cut leaves it
    (included := tmp_path / "conf.d").mkdir()
    (included / "chirpfix.conf").write_text((secrets / "mosquitto.conf").read_text())
    (debians := tmp_path / "mosquitto.conf").write_text(
        f"persistence true\npersistence_location {card}/\nlog_dest file {card}/mosquitto.log\ninclude_dir {included}\n"
    )
    with Mosquitto(program("mosquitto"), debians, port) as broker:
        broker.start()
        with connected(load_connection(secrets / "hub.toml")) as link:
            assert link.problem is None
    assert contents(card) == {card / "mosquitto.db": bytes(300)}


def test_an_existing_broker_gives_every_machine_its_login(chirpfix, refusal, site_file, secrets, monkeypatch):
    monkeypatch.setenv("CHIRPFIX_BROKER_PASSWORD", 'a "quoted" one')
    chirpfix("provision", site_file, "--broker", "mqtts://nas.example", "--user", "sensors")
    monkeypatch.delenv("CHIRPFIX_BROKER_PASSWORD")
    site_file.write_text(site_file.read_text() + "[anchors.shelf]\n")
    chirpfix("provision", site_file)
    shelf = load_connection(secrets / "anchors/shelf.toml")
    assert (shelf.broker, shelf.user, shelf.password, shelf.ca) == (
        "mqtts://nas.example",
        "sensors",
        'a "quoted" one',
        None,
    )
    assert not (secrets / "mosquitto.conf").exists()
    assert "Change the password there" in refusal("provision", site_file, "--revoke", "door")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--revoke", "dor"], 'Did you mean "door"?'),
        (["--revoke", "hub"], "holds its keys"),
        (["--hub", "windo"], 'Did you mean "window"?'),
        (["--host", "mqtts://hub:8883"], "bare host name"),
        (["--subscriber", "../robot"], "a name has up to"),
        (["--subscriber", "Door"], "Rename one"),
        (["--user", "me"], "go together"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(chirpfix, refusal, site_file, secrets, options, advice):
    chirpfix("provision", site_file)
    before = contents(secrets)
    assert advice in refusal("provision", site_file, *options)
    assert contents(secrets) == before


def test_a_lost_authority_is_not_quietly_replaced(chirpfix, refusal, site_file, secrets):
    chirpfix("provision", site_file)
    (secrets / "ca.crt").unlink()
    assert "Restore it from a backup" in refusal("provision", site_file)


def test_a_folder_of_other_files_is_left_alone(refusal, site_file):
    assert "new or empty folder" in refusal("provision", site_file, "--folder", site_file.parent)
    assert list(site_file.parent.iterdir()) == [site_file]


def test_every_name_gets_a_valid_host_name_of_its_own():
    names = ["a-b", "a_b", "a.b", "küche", "köche", "門", "x" * 39 + "1", "x" * 39 + "2"]
    hosts = {Settings(site="s" * 30).host_name(name) for name in names}
    assert len(hosts) == len(names)
    assert all(len(host) <= 63 and host.isascii() and host.replace("-", "").isalnum() for host in hosts)
