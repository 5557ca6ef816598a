"""Runs on a Pi before `chirpfix install` or `update`, and prints what they need to know. It changes nothing."""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(os.environ.get("CHIRPFIX_ROOT", "/"))  # tests give a folder


def text_of(path: str) -> str | None:
    try:
        return (ROOT / path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None


release = re.search(r"^VERSION_CODENAME=(\w+)", text_of("etc/os-release") or "", re.MULTILINE)
current = ROOT / "opt/chirpfix/current"
facts = {
    "release": release[1] if release else "unknown",
    "architecture": subprocess.getoutput("dpkg --print-architecture"),
    "build": current.resolve().name if current.exists() else None,
    "config_txt": text_of("boot/firmware/config.txt"),
    "site_text": text_of("var/lib/private/chirpfix-hub/site.toml"),
}
print(json.dumps(facts))
