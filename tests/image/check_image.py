"""From a stock image to a detected ping, with the real bundle, as arm64 and with no network. `make image-check`."""

import json
import lzma
import os
import queue
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest
import yaml
from click.testing import CliRunner

from chirpfix.connection import I2S_DEVICE, load_connection
from chirpfix_tools.cli import main
from chirpfix_tools.provisioning.bundle import MANIFEST, find_bundle
from chirpfix_tools.provisioning.bundling import pack
from image.emulated_pi import PATIENCE_S, emulated_pi, wait_for_port
from provisioning.stand_ins import BOOT_FILES, checked_boot_files, stock_image, stock_partition

RELEASES = os.environ["RELEASES"].split()
BUNDLES, CACHE = Path(os.environ["BUNDLES"]).resolve(), Path(os.environ["PI_CACHE"]).resolve()
SITE = 'name = "lab"\n[anchors.door]\n[tags.cart]\ncode = 2\n[tags.badge]\ncode = 3\n'
BADGE = 3


@pytest.fixture
def site_file(chirpfix, tmp_path, monkeypatch):
    monkeypatch.setenv("CHIRPFIX_WIFI_PASSWORD", "correct horse")
    (path := tmp_path / "lab.toml").write_text(SITE)
    chirpfix("provision", path, "--hub", "door", "--host", "127.0.0.1")
    door = tmp_path / "lab-secrets/anchors/door.toml"
    door.write_text(door.read_text().replace(I2S_DEVICE, "check"))
    return path


def trixie_tool(*words, given):
    done = subprocess.run(["chroot", CACHE / "tools", *words], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_first_boot_hook(pi, release):
    boot = pi.root / "boot/firmware"
    if release == "trixie":
        (CACHE / "tools/user-data").write_text(user_data := (boot / "user-data").read_text())
        assert "Valid schema" in trixie_tool("cloud-init", "schema", "-c", "/user-data", given="")
        pi.run("\n".join(yaml.safe_load(user_data)["runcmd"]))
    else:
        pi.run("sh " + re.search(r"systemd\.run=(\S+)", (boot / "cmdline.txt").read_text())[1])
        assert (boot / "cmdline.txt").read_text().endswith(BOOT_FILES[release]["cmdline.txt"])
        assert not (boot / "firstrun.sh").exists()


def assert_the_badge_is_heard(site_file):
    """By a subscriber, over TLS, twice running and exactly a second of samples apart."""
    secrets = site_file.with_name("lab-secrets")
    login, arrivals = load_connection(secrets / "subscribers/subscriber.toml"), queue.Queue()
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.tls_set(secrets / "ca.crt")
    client.username_pw_set(login.user, login.password)
    client.on_connect = lambda *_: client.subscribe(login.topics.anchor("door", "arrival"))
    client.on_message = lambda *given: arrivals.put(json.loads(given[2].payload))
    wait_for_port(login.address.port)
    client.connect(login.address.host, login.address.port)
    client.loop_start()
    try:
        first, second = arrivals.get(timeout=PATIENCE_S), arrivals.get(timeout=PATIENCE_S)
    finally:
        client.disconnect()
        client.loop_stop()
    assert first["source"] == second["source"] == "badge"
    assert second["t"] - first["t"] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("release", RELEASES)
def test_a_flashed_image_installs_offline_and_hears_a_ping(chirpfix, program, site_file, tmp_path, release):
    stock, flashed = stock_image(program, tmp_path / "os.img", release, boot_mib=512), tmp_path / "door.img"
    with stock.open("rb") as plain, lzma.open(packed := tmp_path / "os.img.xz", "wb", preset=0) as compressed:
        shutil.copyfileobj(plain, compressed)
    wifi = ["--wifi", "Café; 2", "--country", "DE"]
    chirpfix("flash", site_file, "door", packed, "-o", flashed, "--bundle", BUNDLES, *wifi)
    password = load_connection(tmp_path / "lab-secrets/anchors/door.toml").password.encode()

    with emulated_pi(CACHE / f"root-{release}", tmp_path / "pi") as pi:
        boot = checked_boot_files(program, flashed, pi.root / "boot/firmware")
        run_first_boot_hook(pi, release)
        unit = pi.run("cat /etc/systemd/system/multi-user.target.wants/chirpfix-first-boot.service")
        pi.run(re.search(r"(?m)^ExecStart=(.*)", unit)[1])

        assert not any(password in file.read_bytes() for file in boot.rglob("*") if file.is_file())
        assert pi.run("cat /etc/hostname") == "lab-door\n"
        profile = pi.run("cat /etc/NetworkManager/system-connections/chirpfix.nmconnection")
        as_read = trixie_tool("nmcli", "--offline", "connection", "modify", "connection.id", "x", given=profile)
        assert "ssid=67;97;102;195;169;59;32;50;" in as_read and "key-mgmt=wpa-psk" in as_read
        assert "version" in pi.run("chirpfix --version") and "wiring" in pi.run("chirpfix doctor --help")
        assert pi.run("id -un chirpfix-anchor; id -gn chirpfix-anchor").split() == ["chirpfix-anchor"] * 2
        pi.hear_a_ping_each_second(BADGE)
        pi.start_enabled_services()
        assert_the_badge_is_heard(site_file)


def broken_bundle(release, folder):
    """The real one, with an anchor that imports well and then fails to start."""
    with tarfile.open(find_bundle(BUNDLES, release).path) as archive:
        archive.extractall(folder, filter="data")
    (folder / MANIFEST).unlink()
    (wheel,) = folder.glob("wheels/chirpfix-*")
    with zipfile.ZipFile(wheel) as good:
        contents = {name: good.read(name) for name in good.namelist()}
    with zipfile.ZipFile(wheel, "w") as bad:
        for name, content in (contents | {"chirpfix/anchor/__main__.py": "assert __name__ != '__main__'"}).items():
            bad.writestr(name, content)
    pack(folder, path := folder.with_suffix(".tar"), "9.9", release)
    return path


def test_install_update_and_rollback_work_over_real_ssh(chirpfix, site_file, tmp_path, monkeypatch):
    release, secrets = RELEASES[-1], tmp_path / "lab-secrets"
    (tmp_path / "bin").mkdir()
    (tmp_path / "config").write_text(
        f"IdentityFile {secrets}/ssh.key\nUserKnownHostsFile {tmp_path}/known\nStrictHostKeyChecking accept-new\n"
    )
    (tmp_path / "bin/ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {tmp_path}/config "$@"\n')
    (tmp_path / "bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def update(*words):
        result = CliRunner().invoke(main, ["update", str(site_file), *map(str, words)], catch_exceptions=False)
        return json.loads(result.stdout)

    with emulated_pi(CACHE / f"root-{release}", tmp_path / "pi") as pi:
        stock_partition(pi.root / "boot/firmware", release)
        pi.run("useradd -m -p '*' owner; mkdir ~owner/.ssh; echo 'owner ALL=NOPASSWD: ALL' > /etc/sudoers.d/owner")
        (pi.root / "home/owner/.ssh/authorized_keys").write_text((secrets / "ssh.pub").read_text())
        pi.start_sshd()
        chirpfix("install", site_file, "door", "owner@127.0.0.1", "--bundle", BUNDLES, "--no-reboot", "--yes")
        assert "was not set up under this name" in update("--keep-version")["detail"]  # sshd has only its stock keys
        pi.run("kill -HUP $(cat /run/sshd.pid)")
        pi.hear_a_ping_each_second(BADGE)
        pi.start_enabled_services()

        chirpfix("provision", site_file, "--replace", "subscriber")
        (pi.root / "var/lib/private/chirpfix-hub/plan.png").write_bytes(plan := bytes(range(256)) * 4096)
        good = update("--keep-version")
        assert good["result"] == "updated", good["detail"]
        assert {file.name: file.read_bytes() for file in secrets.glob("from-hub/*")} == {"plan.png": plan}
        bad = update("--bundle", broken_bundle(release, tmp_path / "broken"))
        assert (bad["result"], bad["build"]) == ("rolled back", good["build"])
        assert "chirpfix-anchor.service did not start" in bad["detail"]
        assert_the_badge_is_heard(site_file)
