"""Runs on a Pi before `chirpfix install` or `update`, and prints what they need to know. It changes nothing."""

import base64
import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(os.environ.get("CHIRPFIX_ROOT", "/"))  # tests give a folder
HUB_FILES = "var/lib/private/chirpfix-hub"
# Hidden files hold the map's keys, which a restored copy could bring back after they were revoked.
NOT_BACKED_UP = re.compile(r"\..*|site\.toml|site\.history\.sqlite.*")
LARGEST_BACKUP_BYTES = 48 << 20  # it is held in memory, on a Pi that may have 512 MB
ACCESS_SETTING = re.compile(r"^\s*(listener|port|password_file|acl_file|allow_anonymous)\s", re.MULTILINE)


def text_of(path: str | Path, newline: str | None = None) -> str | None:
    try:
        with (ROOT / path).open(encoding="utf-8", errors="replace", newline=newline) as file:
            return file.read()
    except OSError:
        return None


def hub_files() -> dict[str, str | None]:
    """In base64, the smallest first, and None for those that no longer fit."""
    if not os.access(ROOT / HUB_FILES, os.R_OK):  # this is no hub, or an install that runs before sudo
        return {}
    files = [file for file in (ROOT / HUB_FILES).iterdir() if not NOT_BACKED_UP.fullmatch(file.name)]
    sizes = {file: file.stat().st_size for file in files if file.is_file() and not file.is_symlink()}
    found, total = {}, 0
    for file in sorted(sizes, key=sizes.get):
        total += sizes[file]
        found[file.name] = base64.b64encode(file.read_bytes()).decode() if total <= LARGEST_BACKUP_BYTES else None
    return found


def other_broker_settings() -> list[str]:
    files = [ROOT / "etc/mosquitto/mosquitto.conf", *sorted(ROOT.glob("etc/mosquitto/conf.d/*.conf"))]
    return [str(file) for file in files if file.name != "chirpfix.conf" and ACCESS_SETTING.search(text_of(file) or "")]


release = re.search(r"^VERSION_CODENAME=(\w+)", text_of("etc/os-release") or "", re.MULTILINE)
current = ROOT / "opt/chirpfix/current"
facts = {
    "release": release[1] if release else "unknown",
    "architecture": subprocess.getoutput("dpkg --print-architecture"),
    "build": current.resolve().name if current.exists() else None,
    "config_txt": text_of("boot/firmware/config.txt"),
    "site_text": text_of(f"{HUB_FILES}/site.toml", newline=""),  # unchanged, since it is compared with the owner's
    "hub_files": hub_files(),
    "other_broker_settings": other_broker_settings(),
}
print(json.dumps(facts))
