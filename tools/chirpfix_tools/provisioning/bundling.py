"""Builds bundles from a clone, on Debian or Ubuntu. `make bundle` runs this."""

import hashlib
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import click
import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix_tools.output import say
from chirpfix_tools.provisioning.bundle import MANIFEST, PYTHON_OF_RELEASE, Manifest, as_tar, file_name
from chirpfix_tools.provisioning.programs import run

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
PLATFORMS = [f"manylinux_2_{minor}_aarch64" for minor in range(36, 16, -1)]  # Bookworm has glibc 2.36
FROM_THE_OS = ("rpi-lgpio",)  # the image has it, and PyPI has no wheel of its lgpio for Python 3.13
CROSS_BUILT = "pyalsaaudio"
HEADERS = "libpython3-dev,libasound2-dev,libc6-dev"


def build_bundle(project: Path, release: str, folder: Path, cache: Path) -> Path:
    metadata = tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    python = PYTHON_OF_RELEASE[release]
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        wheels = work / "bundle/wheels"
        say(f"{release}: wheels for Python {python}")
        pins = _pinned_requirements(metadata, project / "constraints.txt", python, work)
        alsa = pins.pop(CROSS_BUILT)
        platforms = [f"--platform={platform}" for platform in [*PLATFORMS, "manylinux2014_aarch64"]]
        target = ["--only-binary=:all:", f"--python-version={python}", *platforms]
        run(*PIP, "download", "--no-deps", "--dest", wheels, *target, *(f"{n}=={v}" for n, v in pins.items()))
        run(*PIP, "wheel", "--no-deps", "--wheel-dir", wheels, project)
        say(f"{release}: cross-building {CROSS_BUILT} {alsa}")
        _cross_build_alsa(alsa, python, _sysroot(release, cache), work, wheels)
        say(f"{release}: Mosquitto's packages")
        _download_broker(release, work, work / "bundle/debs")
        version = next(wheels.glob("chirpfix-*.whl")).name.split("-")[1]
        path = folder / file_name(version, release)
        pack(work / "bundle", path, version, release)
    return path


def pack(contents: Path, path: Path, chirpfix: str, release: str) -> None:
    """Not compressed, since wheels and packages already are."""
    files = {file.relative_to(contents).as_posix(): file for file in sorted(contents.rglob("*")) if file.is_file()}
    digests = {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in files.items()}
    manifest = msgspec.json.encode(Manifest(chirpfix=chirpfix, release=release, sha256=digests))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, as_tar({MANIFEST: manifest, **files}))


def _pinned_requirements(metadata: dict, constraints: Path, python: str, work: Path) -> dict[str, str]:
    """Resolved by uv, since pip reads markers for the Python that runs it and not for the Pi's."""
    wanted = [*metadata["dependencies"], *metadata["optional-dependencies"]["pi"], "pip"]
    (work / "wanted.txt").write_text("\n".join(line for line in wanted if not line.startswith(FROM_THE_OS)))
    pins = run(
        sys.executable, "-m", "uv", "pip", "compile", work / "wanted.txt", "--constraint", constraints, "--no-header",
        "--no-annotate", f"--python-version={python}", "--python-platform=aarch64-manylinux_2_36", "--color=never",
    )  # fmt: skip
    return dict(line.split("==") for line in pins.split())


def _extract_debian(release: str, packages: str, root: Path, *options: str) -> None:
    run("mmdebstrap", "--variant=extract", "--arch=arm64", f"--include={packages}", *options, release, root)


def _sysroot(release: str, cache: Path) -> Path:
    root = cache.resolve() / f"sysroot-{release}"
    if not root.exists():
        unfinished = root.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        cache.mkdir(parents=True, exist_ok=True)
        _extract_debian(release, HEADERS, unfinished, "--mode=chrootless")
        if not (unfinished / "lib").exists():
            (unfinished / "lib").symlink_to("usr/lib")
        unfinished.rename(root)
    return root


def _cross_build_alsa(version: str, python: str, sysroot: Path, work: Path, wheels: Path) -> None:
    run(*PIP, "download", "--no-deps", "--no-binary", CROSS_BUILT, "--dest", work, f"{CROSS_BUILT}=={version}")
    name, abi = f"{CROSS_BUILT}-{version}", python.replace(".", "")
    run("tar", "xf", f"{name}.tar.gz", cwd=work)
    info = work / "wheel" / f"{name}.dist-info"
    info.mkdir(parents=True)
    run(
        "aarch64-linux-gnu-gcc", f"--sysroot={sysroot}", "-O2", "-s", "-shared", "-fPIC",
        f"-I{sysroot}/usr/include/python{python}", work / name / "alsaaudio.c", "-lasound",
        "-o", info.parent / f"alsaaudio.cpython-{abi}-aarch64-linux-gnu.so",
    )  # fmt: skip
    shutil.copy(work / name / "PKG-INFO", info / "METADATA")
    shutil.copy(work / name / "LICENSE", info)
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: cp{abi}-cp{abi}-linux_aarch64\n")
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", wheels, info.parent)


def _download_broker(release: str, work: Path, debs: Path) -> None:
    """Mosquitto and all that it depends on, as an apt repository: the Pi takes only what it lacks."""
    debs.mkdir()
    keep = f'--extract-hook=cp "$1"/var/cache/apt/archives/*.deb "{debs}"'
    _extract_debian(release, "mosquitto", work / "broker", "--mode=chrootless", keep)
    for deb in debs.iterdir():
        deb.rename(deb.with_name(deb.name.replace("%", "")))  # apt would read %3a as a colon
    (debs / "Packages").write_text(run("dpkg-scanpackages", ".", cwd=debs), encoding="utf-8")


@click.command()
@click.argument("releases", nargs=-1, required=True, type=click.Choice(list(PYTHON_OF_RELEASE)))
@click.option("--output", type=Path, required=True, help="The folder for the bundles.")
@click.option("--cache", type=Path, required=True, help="A folder that keeps the arm64 headers between builds.")
def main(releases: tuple[str, ...], output: Path, cache: Path) -> None:
    """Build a bundle for each of RELEASES from the clone in the current folder."""
    try:
        for release in releases:
            path = build_bundle(Path.cwd(), release, output, cache)
            say(f"{path}: {path.stat().st_size >> 20} MiB")
    except ChirpfixError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
