"""The Pi's own settings: its name, time zone, users and radios, and files that can be put back."""

import base64
import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(os.environ.get("CHIRPFIX_ROOT", "/")).resolve()  # tests give a folder
SERVICE_STATE = ROOT / "var/lib/private"


class Failure(Exception):
    """One line for the person who started the install."""


def run(*words: str | Path) -> str:
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(
        words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        cause = (done.stderr.strip() or done.stdout.strip()).splitlines()[-2:]
        raise Failure(f"{Path(words[0]).name} failed: {' '.join(cause)}")
    return done.stdout


def succeeds(*words: str | Path) -> bool:
    try:
        run(*words)
    except (Failure, FileNotFoundError):
        return False
    return True


def link(path: Path, target: str | Path) -> None:
    """Atomically, so that a power cut leaves the old link or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.new")
    scratch.unlink(missing_ok=True)
    scratch.symlink_to(target)
    scratch.replace(path)


class Files:
    """Writes files atomically, and remembers what they held."""

    def __init__(self) -> None:
        self._earlier: list[tuple[Path, bytes | None, int, str | None]] = []

    def write(self, path: Path, content: bytes, mode: int = 0o644, owner: str | None = None) -> None:
        earlier = path.read_bytes() if path.exists() else None
        if content == earlier:
            return
        self._earlier.append((path, earlier, mode, owner))
        if in_state_folder := path.is_relative_to(SERVICE_STATE):
            SERVICE_STATE.mkdir(mode=0o700, parents=True, exist_ok=True)  # systemd refuses any other mode
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f".{path.name}.new")
        scratch.unlink(missing_ok=True)
        with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if owner:
            run("chown", f"{owner}:", scratch)
        elif in_state_folder:  # systemd hands the files to the service only when the folder itself is not yet its own
            folder = path.parent.stat()
            os.chown(scratch, folder.st_uid, folder.st_gid, follow_symlinks=False)
        scratch.replace(path)

    def write_described(self, file: dict) -> None:
        """One of machine.json's."""
        path = ROOT / file["path"].lstrip("/")
        if file["policy"] != "if_absent" or not path.exists():
            content = base64.b64decode(file["text"]) if file["in_base64"] else file["text"].encode()
            (Files() if file["policy"] == "for_good" else self).write(path, content, file["mode"], file["owner"])

    def restore(self) -> None:
        for path, content, mode, owner in reversed(self._earlier):
            if content is not None:
                Files().write(path, content, mode, owner)
            elif path.suffix != ".service":  # systemctl needs a unit's file in order to disable it
                path.unlink(missing_ok=True)


def set_up_system(system: dict) -> None:
    """Comes before the install, so that a Pi whose install fails can still be reached."""
    _set_host_name(system["host_name"])
    if (ROOT / "usr/share/zoneinfo" / system["time_zone"]).exists():
        link(ROOT / "etc/localtime", f"/usr/share/zoneinfo/{system['time_zone']}")
    else:
        print(f"This OS has no time zone {system['time_zone']}, so quiet hours follow the one it had.")
    if not succeeds("id", system["user"]):
        run("useradd", "--create-home", "--shell=/bin/bash", "--password=*", "--groups=audio,adm", system["user"])
    for file in system["files"]:
        Files().write_described(file)
    run("systemctl", "enable", "ssh.service")
    country = system["wifi_country"]
    if country and not succeeds("raspi-config", "nonint", "do_wifi_country", country):
        print(f"raspi-config could not set the Wi-Fi country to {country}, so Wi-Fi may stay off.")
    if shutil.which("cancel-rename") and succeeds("systemctl", "is-enabled", "userconfig.service"):
        succeeds("cancel-rename", "pi")  # the stock image waits at its console for someone to name a user


def unblock_bluetooth() -> None:
    """The OS starts with its radios blocked, and exempts only some boards' Bluetooth. systemd remembers the change."""
    if not succeeds("rfkill", "unblock", "bluetooth"):
        print("rfkill could not unblock Bluetooth, so this anchor may not scan for tags.")


def add_anchor_user() -> None:
    """D-Bus turns away a user that it cannot look up, as a transient one is without libnss-systemd.

    Where a user has the unit's name, DynamicUser takes that one, and keeps the rest of its sandbox.
    """
    if not succeeds("id", name := "chirpfix-anchor"):
        run("useradd", "--system", "--user-group", "--home-dir=/", "--shell=/usr/sbin/nologin", name)


def _set_host_name(name: str) -> None:
    hosts = ROOT / "etc/hosts"
    others = re.sub(r"(?m)^127\.0\.1\.1\s.*\n?", "", hosts.read_text() if hosts.exists() else "")
    Files().write(hosts, f"{others.rstrip()}\n127.0.1.1\t{name}\n".lstrip().encode())
    Files().write(ROOT / "etc/hostname", f"{name}\n".encode())
