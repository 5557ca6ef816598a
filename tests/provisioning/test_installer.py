"""First boot, `install` and `update`: the real installer, with a folder as each Pi.

PATH holds only stand-ins and a few harmless programs, so nothing here can change this computer.
"""

import json
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from chirpfix.connection import load_connection
from chirpfix_tools.cli import main
from provisioning.stand_ins import stock_partition

STAND_INS = {
    "ssh": """
        while [ "$1" != -- ]; do shift; done
        export CHIRPFIX_ROOT="$PIS/${2%.local}"
        [ -d "$CHIRPFIX_ROOT" ] || { echo "ssh: Could not resolve hostname $2" >&2; exit 255; }
        TMPDIR="$CHIRPFIX_ROOT/tmp" exec sh -c "$3" """,
    "sudo": 'exec "$@"',
    "dpkg": "echo arm64",
    "journalctl": "echo ValueError: it broke",
    # A build's version says how its services behave.
    "systemctl": """
        echo "$@" >> "$CHIRPFIX_ROOT/systemctl.log"
        case "$1 $(readlink "$CHIRPFIX_ROOT/opt/chirpfix/current")" in
            restart*/dead-*) exit 1;;
            show*/crashing-*) printf 'ActiveState=active\\nMainPID=%s\\nStatusText=x: listening\\n' $$;;
            show*/deaf*) printf 'ActiveState=active\\nMainPID=7\\nStatusText=x: fault: no sound\\n';;
            show*) printf 'ActiveState=active\\nMainPID=7\\nStatusText=x: listening\\n';;
            is-enabled*) grep -qx "enable $2" "$CHIRPFIX_ROOT/systemctl.log";;
        esac""",
    "id": "exit 1",
    **dict.fromkeys(
        ("useradd", "chown", "apt-get", "raspi-config", "rfkill", "systemd-run"), 'echo "$0 $*" >> "$CHIRPFIX_ROOT/log"'
    ),
}


@pytest.fixture
def pis(chirpfix, site_file, tmp_path, monkeypatch):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("sh", "tar", "mktemp", "rm", "grep", "readlink"):
        (programs / name).symlink_to(shutil.which(name))
    (programs / "python3").symlink_to(sys.executable)
    for name, script in STAND_INS.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    roots = {name: tmp_path / f"pis/lab-{name}" for name in ("door", "window")}
    for root in roots.values():
        stock_partition(root / "boot/firmware", "trixie")
        for folder in ("etc", "tmp"):
            (root / folder).mkdir()
        (root / "etc/os-release").write_text("VERSION_CODENAME=trixie\n")
        (root / "etc/hosts").write_text("127.0.0.1\tlocalhost\n127.0.1.1\traspberrypi\n")
    for name, value in {"PATH": programs, "PIS": tmp_path / "pis", "CHIRPFIX_WATCH_S": 0}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("CHIRPFIX_ROOT", str(roots["door"]))
    chirpfix("provision", site_file, "--hub", "door")
    return roots


@pytest.fixture
def install(chirpfix, site_file, pis):
    return lambda name, bundle: chirpfix("install", site_file, name, f"lab-{name}", "--bundle", bundle, "--yes")


@pytest.fixture
def update(site_file):
    def run(*words):
        result = CliRunner().invoke(main, ["update", str(site_file), *map(str, words)], catch_exceptions=False)
        rows = {row["name"]: row for row in map(json.loads, result.stdout.splitlines())}
        assert (result.exit_code == 0) == all(row["result"] == "updated" for row in rows.values())
        return rows

    return run


def version_on(pi):
    unit = (pi / "etc/systemd/system/chirpfix-anchor.service").read_text()
    version = (pi / "opt/chirpfix/current").resolve().name.partition("-")[0]
    assert unit.startswith(f"# {version}\n")
    return version


def first_boot(pi):
    return subprocess.run([sys.executable, pi / "boot/firmware/chirpfix/install.py", "first-boot"], capture_output=True)


def test_secrets_leave_the_boot_partition_even_if_the_install_fails(chirpfix, site_file, secrets, pis, make_bundle):
    pi, bundle = pis["door"], make_bundle()
    chirpfix("flash", site_file, "door", boot := pi / "boot/firmware", "--bundle", bundle)
    password = load_connection(secrets / "anchors/door.toml").password
    (boot / "chirpfix/bundle.tar").write_bytes(bundle.read_bytes().replace(b"Wheel-Version", b"Wheel-Versiom"))
    assert b"the bundle is damaged" in first_boot(pi).stderr
    assert not any(password.encode() in file.read_bytes() for file in boot.rglob("*") if file.is_file())

    shutil.copy(bundle, boot / "chirpfix/bundle.tar")
    assert first_boot(pi).returncode == 0
    assert load_connection(pi / "etc/chirpfix/anchor.toml").password == password
    assert (pi / "etc/chirpfix/anchor.toml").stat().st_mode & 0o077 == 0
    assert not (boot / "chirpfix").exists() and not list(pi.glob("var/lib/*.json"))


def test_install_sets_up_a_running_pi_and_leaves_nothing_behind(install, pis, make_bundle):
    install("window", make_bundle())
    pi = pis["window"]
    assert version_on(pi) == "1.0"
    assert (pi / "etc/hosts").read_text() == "127.0.0.1\tlocalhost\n127.0.1.1\tlab-window\n"
    assert "dtoverlay=googlevoicehat-soundcard" in (pi / "boot/firmware/config.txt").read_text()
    assert "\nenable chirpfix-anchor.service" in (pi / "systemctl.log").read_text()
    assert "reboot" in (pi / "log").read_text() and "apt-get" not in (pi / "log").read_text()
    assert not list((pi / "tmp").iterdir())
    assert "rfkill unblock bluetooth" in (pi / "log").read_text()
    assert re.search(r"useradd --system --user-group .* chirpfix-anchor\n", (pi / "log").read_text())


def test_install_leaves_a_broker_that_its_owner_has_set_up_alone(refusal, site_file, pis, make_bundle):
    (theirs := pis["door"] / "etc/mosquitto/conf.d/home.conf").parent.mkdir(parents=True)
    theirs.write_text("listener 1883\nallow_anonymous true\n")
    message = refusal("install", site_file, "door", "lab-door", "--bundle", make_bundle(), "--yes")
    assert "home.conf" in message and "--broker" in message and not (pis["door"] / "opt").exists()


def test_update_upgrades_every_pi_and_keeps_the_site_file_edited_on_the_hub(
    install, update, pis, make_bundle, site_file, secrets
):
    old = make_bundle()
    install("door", old), install("window", old)
    on_hub = pis["door"] / "var/lib/private/chirpfix-hub/site.toml"
    on_hub.write_text(edited := site_file.read_text() + "[tags.cart]\ncode = 4\n")
    assert list(update("--bundle", make_bundle(version="2.0"))) == ["door", "window"]
    assert [version_on(pi) for pi in pis.values()] == ["2.0", "2.0"]
    assert on_hub.read_text() == (secrets / "site-from-hub.toml").read_text() == edited
    update("door", "--keep-version", "--send-site")
    assert on_hub.read_text() == site_file.read_text()
    assert [file.read_text() for file in secrets.glob("replaced/*")] == [edited]


@pytest.mark.parametrize(("version", "cause"), [("dead", "it broke"), ("crashing", "stay up"), ("deaf", "no sound")])
def test_a_build_that_does_not_come_up_is_rolled_back_and_goes_no_further(
    install, update, pis, make_bundle, version, cause
):
    install("door", make_bundle())
    rows = update("--bundle", make_bundle(version=version))
    assert [row["result"] for row in rows.values()] == ["rolled back", "skipped"] and cause in rows["door"]["detail"]
    assert version_on(pis["door"]) == "1.0"
    assert (pis["door"] / "systemctl.log").read_text().endswith("restart chirpfix-anchor.service\n")


def test_a_rollback_does_not_undo_a_revocation(chirpfix, install, update, pis, make_bundle, site_file):
    install("door", make_bundle())
    passwords = pis["door"] / "etc/mosquitto/chirpfix/mosquitto.passwords"
    assert "anchor-window" in passwords.read_text()
    chirpfix("provision", site_file, "--revoke", "window")
    assert update("--bundle", make_bundle(version="dead"))["door"]["result"] == "rolled back"
    assert "anchor-window" not in passwords.read_text()


def test_a_build_that_cannot_be_imported_never_replaces_the_running_one(install, update, pis, make_bundle):
    install("window", make_bundle())
    row = update("window", "--bundle", make_bundle(version="2.0", code="import missing"))["window"]
    assert row["result"] == "failed" and "missing" in row["detail"]
    assert version_on(pis["window"]) == "1.0" and "restart" not in (pis["window"] / "systemctl.log").read_text()


def test_an_old_fault_or_an_absent_pi_holds_nothing_up(install, update, pis, make_bundle):
    install("window", make_bundle(version="deaf"))
    shutil.rmtree(pis["door"])
    rows = update("--bundle", make_bundle(version="deaf2"))
    assert [row["result"] for row in rows.values()] == ["unreachable", "updated"]
    assert "--at door=ADDRESS" in rows["door"]["detail"]
