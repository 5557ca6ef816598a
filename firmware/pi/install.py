"""Runs as root on a Pi, with the OS's own Python and no network, and makes it what machine.json describes.

install.py first-boot   from the boot partition, which it then clears
install.py install      on a running Pi; the services start at the next boot
install.py update       restarts the services, and puts everything back if one does not come up
"""

import json
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

from builds import add_build, install_broker, remove_builds_but, switch_to
from system import ROOT, Failure, Files, add_anchor_user, run, set_up_system, succeeds, unblock_bluetooth

HERE = Path(__file__).resolve().parent
ANCHOR = "chirpfix-anchor.service"
UNITS = ("chirpfix-hub.service", ANCHOR)
BROKER = "mosquitto.service"
WORKING = re.compile(r": (listening|locked|running)$")  # how a service's status ends when all is well
WATCH_S = float(os.environ.get("CHIRPFIX_WATCH_S", 40))  # longer than the units' watchdog, so that a hang shows
GRACE_S = 2 * WATCH_S  # so that a moment without Wi-Fi is not taken for a bad build
ROLLED_BACK = 3


def first_boot() -> None:
    """The secrets move first, so that they leave the FAT partition even if the rest fails."""
    exposed, private = HERE / "machine.json", ROOT / "var/lib/chirpfix-first-boot.json"
    if exposed.exists():
        if (content := exposed.read_bytes()).strip(b"\0"):
            Files().write(private, content, 0o600)
        with exposed.open("r+b") as file:
            file.write(bytes(len(content)))
            os.fsync(file.fileno())
        exposed.unlink()
    install(read_machine(private))
    (HERE / "install.py").unlink()
    shutil.rmtree(HERE)
    private.unlink()


def install(machine: dict) -> None:
    set_up_system(machine["system"])
    if ANCHOR in machine["services"]:
        unblock_bluetooth()
    previous = current_build()
    build = prepare(machine)
    activate(machine, build, Files())
    remove_builds_but(build, previous)
    print(f"chirpfix {build.name} is installed.")


def update(machine: dict) -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a dropped connection must not stop it half way
    previous = current_build()
    if previous is None:
        raise Failure('chirpfix is not installed there. Run "chirpfix install".')
    build = prepare(machine)
    enabled = [unit for unit in (BROKER, *UNITS) if succeeds("systemctl", "is-enabled", unit)]
    working = [unit for unit in machine["services"] if WORKING.search(unit_state(unit)["StatusText"])]
    files = Files()
    try:
        activate(machine, build, files)
        restart(machine["services"], enabled)
        watch(machine["services"], working)
    except (Failure, OSError) as failure:
        files.restore()
        switch_to(previous)
        enable_only(enabled)
        try:
            restart([unit for unit in enabled if unit in UNITS or unit in machine["services"]], machine["services"])
        except Failure as second:
            raise Failure(f"{failure} The old build is back, but then: {second}") from second
        if build != previous:
            shutil.rmtree(build)
        print(failure, file=sys.stderr)
        return ROLLED_BACK
    if build != previous:
        remove_builds_but(build, previous)
    return 0


def read_machine(path: Path) -> dict:
    machine = json.loads(path.read_bytes())
    if machine["version"] != 1:
        raise Failure(f"{path} is from another version of chirpfix. Flash the card again.")
    return machine


def current_build() -> Path | None:
    link = ROOT / "opt/chirpfix/current"
    return link.resolve() if link.exists() else None


def prepare(machine: dict) -> Path:
    """The slow part, which leaves the running services alone."""
    bundle = HERE / "bundle.tar"
    build = add_build(machine["build"], bundle)
    if BROKER in machine["services"] and (bundle.exists() or not (ROOT / "usr/sbin/mosquitto").exists()):
        install_broker(build)
    if ANCHOR in machine["services"]:
        add_anchor_user()
    return build


def activate(machine: dict, build: Path, files: Files) -> None:
    for file in machine["files"]:
        files.write_described(file)
    (units,) = build.glob("lib/python3*/site-packages/chirpfix/systemd")
    for unit in units.glob("*.service"):
        files.write(ROOT / "etc/systemd/system" / unit.name, unit.read_bytes())
    switch_to(build)
    enable_only(machine["services"])


def enable_only(services: list[str]) -> None:
    """Never disables Mosquitto, which the Pi's owner may run for something else."""
    for unit in UNITS:
        if unit not in services:
            run("systemctl", "disable", unit)
    for unit in services:
        run("systemctl", "enable", unit)


def restart(services: list[str], running: list[str]) -> None:
    run("systemctl", "daemon-reload")
    for unit in running:
        if unit in UNITS and unit not in services:
            run("systemctl", "stop", unit)
    for unit in services:
        if not succeeds("systemctl", "restart", unit):
            raise Failure(f"{unit} did not start: {last_words(unit)}")


def watch(services: list[str], were_working: list[str]) -> None:
    """A service must stay up. It must also work if it did before, so a fault that was already there blocks nothing."""
    started = {unit: unit_state(unit)["MainPID"] for unit in services}
    time.sleep(WATCH_S)
    deadline_s = time.monotonic() + GRACE_S
    for unit, process in started.items():
        while True:
            now = unit_state(unit)
            if now["ActiveState"] != "active" or now["MainPID"] != process:
                raise Failure(f"{unit} did not stay up: {last_words(unit)}")
            if unit not in were_working or WORKING.search(now["StatusText"]):
                break
            if time.monotonic() >= deadline_s:
                raise Failure(f"{unit} worked before, and now says: {now['StatusText']}")
            time.sleep(1)


def unit_state(unit: str) -> dict[str, str]:
    lines = run("systemctl", "show", "--property=ActiveState,MainPID,StatusText", unit).splitlines()
    return {"StatusText": "", **dict(line.split("=", 1) for line in lines)}


def last_words(unit: str) -> str:
    log = run(
        "journalctl", "--identifier=python", "--identifier=mosquitto", "--unit", unit, "--lines=1", "--output=cat"
    )
    return log.strip() or f'see "journalctl -u {unit}" on the Pi.'


def main(action: str) -> int:
    os.umask(0o022)
    if action == "update":
        return update(read_machine(HERE / "machine.json"))
    if action == "install":
        install(read_machine(HERE / "machine.json"))
    else:
        first_boot()
    os.sync()
    return 0


if __name__ == "__main__":
    if sys.argv[1:] not in (["first-boot"], ["install"], ["update"]):
        sys.exit(__doc__)
    try:
        sys.exit(main(sys.argv[1]))
    except (Failure, OSError) as error:
        sys.exit(str(error))
