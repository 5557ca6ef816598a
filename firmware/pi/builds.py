"""Installed bundles. Each is a virtual environment in /opt/chirpfix/builds, and `current` links to one."""

import hashlib
import json
import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from system import ROOT, Failure, link, run

BUILDS = ROOT / "opt/chirpfix/builds"
# Proves that the build runs here. It also compiles just the modules in use, which takes far less than all of scipy.
TRIAL = """
import alsaaudio, chirpfix.anchor.__main__, chirpfix.hub.__main__, chirpfix_tools.cli, onnxruntime
import bleak.backends.bluezdbus.scanner, cryptography.hazmat.primitives.ciphers
"""


def add_build(name: str, bundle: Path) -> Path:
    build = BUILDS / name
    if (build / "finished").exists():
        return build
    shutil.rmtree(build, ignore_errors=True)
    try:
        _unpack(bundle, build)
        print("Installing the wheels.")
        run("python3", "-m", "venv", "--without-pip", "--system-site-packages", build)  # the OS has RPi.GPIO
        (pip,) = build.glob("wheels/pip-*.whl")
        offline = ["--isolated", "install", "--no-index", "--no-deps", "--ignore-installed", "--no-compile"]
        run(build / "bin/python", pip / "pip", *offline, "--no-cache-dir", *sorted(build.glob("wheels/*.whl")))
        shutil.rmtree(build / "wheels")
        run(build / "bin/python", "-I", "-c", TRIAL)
    except BaseException:
        shutil.rmtree(build, ignore_errors=True)
        raise
    os.sync()
    (build / "finished").touch()
    return build


def switch_to(build: Path) -> None:
    link(BUILDS.with_name("current"), build.relative_to(BUILDS.parent))
    link(ROOT / "usr/local/bin/chirpfix", "/opt/chirpfix/current/bin/chirpfix")


def remove_builds_but(*kept: Path | None) -> None:
    for build in BUILDS.iterdir():
        if build not in kept:
            shutil.rmtree(build)


def install_broker(build: Path) -> None:
    """apt sees only the bundle's packages, and takes those that the Pi lacks."""
    print("Installing Mosquitto.")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "lists/partial").mkdir(parents=True)
        Path(scratch, "sources.list").write_text(f"deb [trusted=yes] file:{build}/debs ./\n")
        settings = {
            "Dir::Etc::SourceList": f"{scratch}/sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": f"{scratch}/lists",
            "Dir::Cache::pkgcache": "",
            "Dir::Cache::srcpkgcache": "",
            "DPkg::Lock::Timeout": "300",
            "DPkg::Options::": "--force-confold",
        }
        apt = ["apt-get", *(f"--option={key}={value}" for key, value in settings.items())]
        run("dpkg", "--configure", "--pending")  # after a power cut, apt refuses to work until this is done
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", "--no-remove", "mosquitto")


def _unpack(bundle: Path, build: Path) -> None:
    damaged = "the bundle is damaged. Copy it again, or try another card."
    try:
        with tarfile.open(bundle, "r:") as archive:
            manifest = json.load(archive.extractfile("bundle.json"))
            if f"VERSION_CODENAME={manifest['release']}" not in (ROOT / "etc/os-release").read_text():
                raise Failure(f"the bundle is for {manifest['release']}, and this OS is not. Give the right one.")
            for name, digest in manifest["sha256"].items():
                content = archive.extractfile(name).read()
                if not re.fullmatch(r"(wheels|debs)/[^/]+", name) or hashlib.sha256(content).hexdigest() != digest:
                    raise Failure(damaged)
                (build / name).parent.mkdir(parents=True, exist_ok=True)
                (build / name).write_bytes(content)
    except (tarfile.TarError, KeyError, ValueError) as error:
        raise Failure(damaged) from error
