"""A small site to provision, and a small bundle for it."""

import ensurepip
import shutil
import zipfile
from importlib.resources import files
from pathlib import Path

import pytest

from chirpfix_tools.provisioning.bundle import file_name
from chirpfix_tools.provisioning.bundling import pack

SITE = """\
name = "lab"
[anchors.door]
[anchors.window]
[tags.badge]
code = 3
"""


@pytest.fixture
def site_file(tmp_path):
    path = tmp_path / "lab.toml"
    path.write_text(SITE)
    return path


@pytest.fixture
def secrets(site_file):
    return site_file.with_name("lab-secrets")


@pytest.fixture
def make_bundle(tmp_path):
    """A bundle that really installs: pip, the real units, and empty modules in place of the rest."""

    def make(release="trixie", version="1.0", code=""):
        wheels = tmp_path / f"contents-{release}-{version}/wheels"
        wheels.mkdir(parents=True)
        shutil.copy(next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")), wheels)
        with zipfile.ZipFile(wheels / "chirpfix-1-py3-none-any.whl", "w") as wheel:
            for package in ("alsaaudio", "onnxruntime", "chirpfix", "chirpfix_tools", "chirpfix_tools/cli"):
                wheel.writestr(f"{package}/__init__.py", code)
            for module in ("bleak/backends/bluezdbus/scanner", "cryptography/hazmat/primitives/ciphers"):
                wheel.writestr(f"{module}.py", "")
            for service in ("anchor", "hub"):
                wheel.writestr(f"chirpfix/{service}/__main__.py", "")
                unit = f"systemd/chirpfix-{service}.service"
                wheel.writestr(f"chirpfix/{unit}", f"# {version}\n{files('chirpfix').joinpath(unit).read_text()}")
            wheel.writestr("chirpfix-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: chirpfix\nVersion: 1\n")
            wheel.writestr("chirpfix-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr("chirpfix-1.dist-info/RECORD", "")
        path = tmp_path / "dist" / file_name(version, release)
        pack(wheels.parent, path, version, release)
        return path

    return make
