"""What survives the hub's card: the real installer, with a folder as the Pi."""

import json
import os
import shutil

import pytest

from provisioning.stand_ins import stock_partition
from provisioning.test_installer import first_boot, pis, update  # noqa: F401

# ruff: noqa: F811

PLAN = b"\x89PNG\r\n\x1a\n\xff\x00"
CART = "[tags.cart]\ncode = 4\n"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def hub(pis, site_file):
    """The folder of a hub that has been in use. Its build is a stand-in that needs no installing."""
    build = pis["door"] / "opt/chirpfix/builds/1.0"
    (build / "lib/python3/site-packages/chirpfix/systemd").mkdir(parents=True)
    (build / "finished").touch()
    (pis["door"] / "opt/chirpfix/current").symlink_to("builds/1.0")
    (folder := pis["door"] / "var/lib/private/chirpfix-hub").mkdir(parents=True)
    (folder / "site.toml").write_text(site_file.read_text() + CART)
    (folder / "plan-1.png").write_bytes(PLAN)
    for name in ("site.models.json", "site.radio.json"):
        (folder / name).write_text(name)
    return folder


@pytest.fixture
def site_on_a_new_card(chirpfix, site_file, make_bundle, tmp_path):
    def flash():
        boot = stock_partition(tmp_path / "card", "trixie")
        chirpfix("flash", site_file, "door", boot, "--bundle", make_bundle())
        files = json.loads((boot / "chirpfix/machine.json").read_text())["files"]
        return next(file["text"] for file in files if file["path"].endswith("/site.toml"))

    return flash


def test_a_new_card_gets_what_the_dead_one_held_but_its_history_and_keys(chirpfix, hub, pis, site_file, make_bundle):
    held = contents(hub)
    for name in ("site.history.sqlite", ".site.toml.keys"):
        (hub / name).write_text("private")
    chirpfix("update", site_file, "--backup-only")
    assert not (pis["door"] / "systemctl.log").exists()
    shutil.rmtree(pis["door"] / "var")
    chirpfix("flash", site_file, "door", pis["door"] / "boot/firmware", "--bundle", make_bundle())
    assert first_boot(pis["door"]).returncode == 0
    assert contents(hub) == held


@pytest.mark.parametrize("cause", ["edited since", "invalid on the hub", "fetched by an earlier release"])
def test_the_owners_site_file_is_used_when_the_hubs_may_be_the_worse(
    chirpfix, hub, site_file, secrets, site_on_a_new_card, cause
):
    if cause == "invalid on the hub":
        (hub / "site.toml").write_text("name = ")
    chirpfix("update", site_file, "--backup-only")
    if cause == "edited since":
        site_file.write_text(site_file.read_text() + "[tags.pen]\ncode = 5\n")
    elif cause == "fetched by an earlier release":
        (secrets / "site-at-backup.toml").unlink()
    assert site_on_a_new_card() == site_file.read_text()
    assert list(contents(secrets / "replaced").values()) == [(hub / "site.toml").read_bytes()]


def test_a_site_file_that_was_sent_is_the_one_restored(hub, update, site_file, site_on_a_new_card):
    update("door", "--keep-version", "--send-site")
    assert site_on_a_new_card() == site_file.read_text()


def test_update_sends_the_magnetic_model_and_plans_and_keeps_what_they_replace(hub, update, site_file, secrets):
    site_file.write_text(site_file.read_text() + 'magnetometer = true\n[floors.ground]\nimage = "ground.png"\n')
    for name, content in {"rooms.json": b"new", "ground.png": PLAN, "diary.txt": b"mine"}.items():
        site_file.with_name(name).write_bytes(content)
    (hub / "rooms.json").write_text("old")
    if os.geteuid() == 0:
        os.chown(hub, 61234, 61234)  # as systemd does
    before = contents(hub)
    update("door", "--keep-version")
    assert contents(hub) == before | {"rooms.json": b"new", "ground.png": PLAN}
    assert (hub / "rooms.json").stat().st_uid == hub.stat().st_uid
    assert list(contents(secrets / "replaced").values()) == [b"old"]


def test_installing_again_keeps_the_plan_that_it_replaces(chirpfix, hub, site_file, secrets, make_bundle):
    site_file.write_text(site_file.read_text() + '[floors.ground]\nimage = "plan-1.png"\n')
    site_file.with_name("plan-1.png").write_bytes(b"newer")
    chirpfix("install", site_file, "door", "lab-door", "--bundle", make_bundle(), "--yes")
    assert (hub / "plan-1.png").read_bytes() == b"newer" and PLAN in contents(secrets / "replaced").values()


def test_a_file_deleted_on_the_hub_stays_deleted_but_is_not_lost(chirpfix, hub, update, site_file, secrets):
    chirpfix("update", site_file, "--backup-only")
    (hub / "site.radio.json").unlink()
    update("door", "--keep-version")
    assert "site.radio.json" not in contents(hub) | contents(secrets / "from-hub")
    assert list(contents(secrets / "replaced").values()) == [b"site.radio.json"]


def test_a_blank_hub_is_restored_and_does_not_empty_the_backup(chirpfix, refusal, hub, update, site_file):
    held = contents(hub)
    chirpfix("update", site_file, "--backup-only")
    shutil.rmtree(hub)
    assert "the backup stays as it was" in refusal("update", site_file, "--backup-only")
    update("door", "--keep-version")
    assert contents(hub) == held


def test_links_odd_names_and_huge_files_are_left_out(chirpfix, hub, site_file, secrets):
    wanted = contents(hub).keys() - {"site.toml"}
    (hub / "link").symlink_to(site_file)
    (hub / "a\\..\\b").write_text("odd")
    with (hub / "film.mov").open("wb") as huge:
        huge.truncate(1 << 30)
    chirpfix("update", site_file, "--backup-only")
    assert contents(secrets / "from-hub").keys() == wanted


def test_plans_too_large_for_a_small_pi_are_refused_before_anything_is_sent(hub, update, site_file):
    site_file.write_text(site_file.read_text() + '[floors.ground]\nimage = "ground.png"\n')
    with site_file.with_name("ground.png").open("wb") as huge:
        huge.truncate(1 << 30)
    assert "smaller pictures" in update("door", "--keep-version")["door"]["detail"]
    assert "ground.png" not in contents(hub)


def test_a_backup_from_an_old_card_loses_nothing_of_the_one_before(chirpfix, hub, site_file, secrets):
    held = contents(hub)
    chirpfix("update", site_file, "--backup-only")
    for name in held:
        (hub / name).write_text("{}")
    chirpfix("update", site_file, "--backup-only")
    assert set(contents(secrets / "replaced").values()) == set(held.values())


def test_nightly_backups_pile_up_no_radio_maps_and_hide_no_unsent_edit(
    chirpfix, hub, site_file, secrets, site_on_a_new_card
):
    chirpfix("update", site_file, "--backup-only")
    site_file.write_text(site_file.read_text() + "[tags.pen]\ncode = 5\n")
    (hub / "site.radio.json").write_text("a radio map that has learnt more")
    chirpfix("update", site_file, "--backup-only")
    assert not (secrets / "replaced").exists()
    assert site_on_a_new_card() == site_file.read_text()


def test_a_file_too_large_to_keep_is_not_replaced(hub, update, site_file):
    site_file.write_text(site_file.read_text() + '[floors.ground]\nimage = "ground.png"\n')
    site_file.with_name("ground.png").write_bytes(PLAN)
    with (hub / "ground.png").open("wb") as huge:
        huge.truncate(1 << 30)
    assert "too large to keep" in update("door", "--keep-version")["door"]["detail"]
    assert (hub / "ground.png").stat().st_size == 1 << 30


def test_a_site_file_from_windows_is_not_taken_for_edited_on_the_hub(
    chirpfix, hub, update, site_file, site_on_a_new_card
):
    site_file.write_bytes(sent := site_file.read_bytes().replace(b"\n", b"\r\n"))
    update("door", "--keep-version", "--send-site")
    site_file.write_bytes(sent + b"[tags.pen]\r\ncode = 5\r\n")
    chirpfix("update", site_file, "--backup-only")
    assert "tags.pen" in site_on_a_new_card()
