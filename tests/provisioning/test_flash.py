"""`chirpfix flash`, on stand-in images, with a plain file as the card."""

import json
import lzma
import os
import subprocess
import tomllib

import pytest
import yaml
from click.testing import CliRunner

from chirpfix.connection import load_connection
from chirpfix_tools.cli import main
from chirpfix_tools.provisioning import card
from chirpfix_tools.provisioning.boot import HOOK
from chirpfix_tools.provisioning.wifi import Wifi
from provisioning.stand_ins import BOOT_FILES, CMDLINE, checked_boot_files, stock_image, stock_partition

DISK = {"name": "card", "type": "disk", "size": 8 << 30, "rm": True, "ro": False, "model": "Reader", "mountpoint": None}


@pytest.fixture
def flash(chirpfix, site_file, make_bundle):
    """The start of a command line, for a site whose hub is on "door"."""
    chirpfix("provision", site_file, "--hub", "door")
    make_bundle("trixie")
    return ["flash", "--bundle", make_bundle("bookworm").parent, site_file]


@pytest.fixture(scope="module")
def image(program, tmp_path_factory):
    return stock_image(program, tmp_path_factory.mktemp("stock") / "os.img", "trixie", boot_mib=40)


def files_for(boot):
    machine = json.loads((boot / "chirpfix/machine.json").read_text())
    return machine, {file["path"]: file["text"] for file in machine["files"] + machine["system"]["files"]}


def test_a_compressed_image_becomes_a_sound_one_with_everything_on_it(chirpfix, flash, image, program, tmp_path):
    packed, output = tmp_path / "os.img.xz", tmp_path / "door 1.img"
    packed.write_bytes(lzma.compress(image.read_bytes(), preset=0))
    chirpfix(*flash, "door", packed, "-o", output)
    boot = checked_boot_files(program, output, tmp_path / "boot")
    assert (boot / "config.txt").read_text().split("[")[-1].startswith("all]")
    assert "\ndtoverlay=googlevoicehat-soundcard\n" in (boot / "config.txt").read_text()
    assert (boot / "chirpfix/bundle.tar").read_bytes() == next(tmp_path.glob("dist/*trixie*")).read_bytes()
    assert yaml.safe_load((boot / "user-data").read_text())["hostname"] == "lab-door"
    assert output.read_bytes()[-(1 << 20) :] == image.read_bytes()[-(1 << 20) :]
    assert (output.stat().st_size, output.stat().st_mode & 0o077) == (image.stat().st_size, 0)


def test_an_anchor_carries_its_own_password_and_no_other_secret(chirpfix, flash, secrets, tmp_path):
    chirpfix(*flash, "window", boot := stock_partition(tmp_path / "boot", "trixie"))
    machine, files = files_for(boot)
    everything = "".join(files.values())
    assert machine["services"] == ["chirpfix-anchor.service"]
    assert load_connection(secrets / "anchors/window.toml").password in everything
    assert not any(load_connection(secrets / file).password in everything for file in ("hub.toml", "anchors/door.toml"))
    assert not any((secrets / file).read_text() in everything for file in ("ca.key", "server.key", "ssh.key"))


def test_the_hubs_pi_gets_the_broker_and_a_server_key_but_not_the_authoritys(chirpfix, flash, secrets, tmp_path):
    chirpfix(*flash, "door", boot := stock_partition(tmp_path / "boot", "trixie"))
    machine, files = files_for(boot)
    assert machine["services"] == ["mosquitto.service", "chirpfix-hub.service", "chirpfix-anchor.service"]
    assert tomllib.loads(files["/etc/chirpfix/hub.toml"])["broker"] == "mqtts://localhost:8883"
    assert files["/etc/chirpfix/server.key"] == (secrets / "server.key").read_text()
    assert (secrets / "ca.key").read_text() not in "".join(files.values())


@pytest.mark.parametrize("release", BOOT_FILES)
def test_flashing_twice_adds_everything_once(chirpfix, flash, tmp_path, monkeypatch, release):
    monkeypatch.setenv("CHIRPFIX_WIFI_PASSWORD", "correct horse")
    boot = stock_partition(tmp_path / "boot", release)
    for name in ("door", "window"):
        chirpfix(*flash, name, boot, "--wifi", "Lab; #1", "--country", "de")
    (cmdline,) = (boot / "cmdline.txt").read_text().splitlines()
    hook = (boot / ("user-data" if release == "trixie" else "firstrun.sh")).read_text()
    assert BOOT_FILES[release]["cmdline.txt"].strip() in cmdline and cmdline.count("ieee80211_regdom=DE") == 1
    assert cmdline.count("ds=nocloud") + cmdline.count("systemd.run=") == hook.count(HOOK) == 1
    assert (boot / "config.txt").read_text().count("dtoverlay=") == 1
    assert files_for(boot)[0]["system"]["host_name"] == "lab-window"
    assert b"correct horse" not in b"".join(file.read_bytes() for file in boot.rglob("*") if file.is_file())


def test_the_wifi_key_is_the_standards_own_example():
    assert (
        "psk=f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e"
        in Wifi("IEEE", "password", "US").profile()
    )


def test_what_imager_set_on_trixie_is_kept(chirpfix, flash, tmp_path):
    boot = stock_partition(tmp_path / "boot", "trixie")
    (boot / "user-data").write_text("#cloud-config\nhostname: pi\nusers: [{name: me}]\nruncmd: [[echo, hello]]\n")
    chirpfix(*flash, "door", boot)
    data = yaml.safe_load((boot / "user-data").read_text())
    assert (data["hostname"], data["users"], data["runcmd"]) == (
        "lab-door",
        [{"name": "me"}],
        [["echo", "hello"], HOOK],
    )


@pytest.mark.parametrize(("file", "stopped"), [("notes.txt", True), ("userconf", False), ("userconf.txt", False)])
def test_the_dialog_that_names_a_user_is_stopped_unless_a_file_answers_it(chirpfix, flash, tmp_path, file, stopped):
    stock_partition(boot := tmp_path / "boot", "trixie")
    for _ in range(2):
        chirpfix(*flash, "door", boot)
    (boot / file).write_text("me:hash")  # as an owner does once the image is on the card
    (early,) = yaml.safe_load((boot / "user-data").read_text())["bootcmd"]
    here = early.replace("/boot/firmware", str(boot)).replace("systemctl", "echo")
    assert ("stop userconfig.service" in subprocess.check_output(["sh", "-c", here], text=True)) == stopped


def test_systemd_never_gives_up_on_the_broker(chirpfix, flash, program, tmp_path):
    chirpfix(*flash, "door", boot := stock_partition(tmp_path / "boot", "trixie"))
    addition = files_for(boot)[1]["/etc/systemd/system/mosquitto.service.d/chirpfix.conf"]
    assert {"StartLimitIntervalSec=0", "Restart=always"} <= set(addition.splitlines())
    (unit := tmp_path / "broker.service").write_text(f"[Service]\nExecStart=/bin/true\n{addition}")
    assert subprocess.run([program("systemd-analyze"), "verify", "--recursive-errors=no", unit]).returncode == 0


def test_what_imager_set_on_bookworm_is_kept(chirpfix, flash, tmp_path):
    boot = stock_partition(tmp_path / "boot", "bookworm")
    (boot / "firstrun.sh").write_text("#!/bin/bash\r\necho hello\r\nrm -f /boot/firstrun.sh\r\nexit 0\r\n")
    (boot / "cmdline.txt").write_text(theirs := f"{CMDLINE} systemd.run=/boot/firstrun.sh\n")
    chirpfix(*flash, "door", boot)
    assert (boot / "firstrun.sh").read_bytes().decode().split("\n")[1:4] == [
        "echo hello",
        HOOK,
        "rm -f /boot/firstrun.sh",
    ]
    assert (boot / "cmdline.txt").read_text() == theirs


@pytest.mark.parametrize(
    ("name", "file", "text", "advice"),
    [
        ("door", "kernel7.img", "", "32-bit"),
        ("door", "user-data", "a: [", "not valid YAML"),
        ("dor", "notes.txt", "", 'Did you mean "door"?'),
    ],
)
def test_a_refused_partition_is_left_as_it_was(refusal, flash, tmp_path, name, file, text, advice):
    (stock_partition(boot := tmp_path / "boot", "trixie") / file).write_text(text)
    assert advice in refusal(*flash, name, boot)
    assert {path.name: path.read_text() for path in boot.iterdir()} == {**BOOT_FILES["trixie"], file: text}


def test_wrong_inputs_are_named(chirpfix, refusal, flash, image, site_file, secrets, tmp_path):
    boot, output, short = stock_partition(tmp_path / "boot", "trixie"), tmp_path / "out.img", tmp_path / "short.img"
    short.write_bytes(image.read_bytes()[:-4096])
    assert "cut short" in refusal(*flash, "door", short, "-o", output) and not output.exists()
    assert "not a Raspberry Pi OS image" in refusal(*flash, "door", site_file, "-o", output)
    assert "not the stock image's" in refusal(*flash, "door", image, "-o", image)
    assert "not a Pi's boot partition" in refusal(*flash, "door", secrets)
    assert "ends in .pub" in refusal(*flash, "door", boot, "--ssh-key", secrets / "ssh.key")
    assert "Europe/Berlin" in refusal(*flash, "door", boot, "--time-zone", "europe/berlin")
    assert "it is for bookworm" in refusal(*flash, "door", boot, "--bundle", next(tmp_path.glob("dist/*bookworm*")))
    os.truncate(next(tmp_path.glob("dist/*trixie*")), 50_000)
    assert "not a whole bundle" in refusal(*flash, "door", boot)
    chirpfix("provision", site_file, "--revoke", "window")
    assert "is revoked" in refusal(*flash, "window", boot)


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """Makes a file that a stand-in lsblk describes as a disk."""

    def make(**facts):
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/lsblk").write_text(f"#!/bin/sh\necho '{json.dumps({'blockdevices': [DISK | facts]})}'\n")
        (tmp_path / "bin/lsblk").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
        (tmp_path / "card").write_bytes(b"photos")
        return tmp_path / "card"

    return make


def test_a_card_is_written_only_once_its_owner_agrees(flash, image, disk, program, tmp_path):
    device = disk()
    words = [str(word) for word in (*flash, "door", image, "--card", device)]
    declined = CliRunner().invoke(main, words, input="\n")
    assert "8.6 GB, Reader" in declined.stderr and declined.exit_code and device.read_bytes() == b"photos"
    assert CliRunner().invoke(main, words, input="y\n").exit_code == 0
    assert (checked_boot_files(program, device, tmp_path / "boot") / "chirpfix/install.py").exists()


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({"rm": False}, "not removable"),
        ({"type": "part"}, "not a whole disk"),
        ({"children": [DISK | {"type": "part", "mountpoint": "/media/photos"}]}, "mounted at /media/photos"),
        ({"children": [DISK | {"type": "part", "children": [DISK | {"type": "crypt"}]}]}, "in use as crypt"),
        ({"ro": True}, "lock switch"),
        ({"size": 1 << 20}, "larger card"),
    ],
)
def test_a_disk_that_is_not_a_free_card_is_never_written(refusal, flash, image, disk, facts, advice):
    assert advice in refusal(*flash, "door", image, "--card", device := disk(**facts), "--yes")
    assert device.read_bytes() == b"photos"


def test_real_lsblk_takes_no_plain_file_for_a_disk(refusal, flash, image, site_file, program):
    program("lsblk")
    assert "lsblk failed" in refusal(*flash, "door", image, "--card", site_file, "--yes")


def test_a_card_that_forgets_fails_the_read_back(refusal, flash, image, disk, monkeypatch):
    monkeypatch.setattr(card.os, "posix_fadvise", lambda descriptor, *_: os.pwrite(descriptor, b"lost", 5_000_000))
    assert "does not read back" in refusal(*flash, "door", image, "--card", disk(), "--yes")


def test_systemd_accepts_the_first_boot_unit(chirpfix, flash, program, tmp_path):
    chirpfix(*flash, "door", boot := stock_partition(tmp_path / "boot", "trixie"))
    unit = boot / "chirpfix/chirpfix-first-boot.service"
    assert subprocess.run([program("systemd-analyze"), "verify", "--recursive-errors=no", unit]).returncode == 0
