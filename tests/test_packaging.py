"""The package as users get it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

PROJECT = Path(__file__).parent.parent


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def assert_demo_gives_fixes(*command, folder, env=None):
    lines = run(*command, "demo", "--seconds", 14, "--json", cwd=folder, env=env).splitlines()
    assert any("r95_m" in json.loads(line) for line in lines)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=PROJECT)
    return next(folder.glob("*.whl"))


def test_the_wheel_carries_everything_that_is_not_python(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    sources = {"models": "chirpfix/models", "systemd": "chirpfix/systemd", "firmware": "chirpfix/firmware"}
    sources |= {"edge/chirpfix/web/static": "chirpfix/web/static", "tools/chirpfix_tools": "chirpfix_tools"}
    for source, packaged in sources.items():
        files = [path for path in (PROJECT / source).rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        assert files
        assert {f"{packaged}/{path.relative_to(PROJECT / source).as_posix()}" for path in files} <= names


def test_the_wheels_own_files_run_the_demo_outside_the_checkout(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "unpacked")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "unpacked")}
    where = run(sys.executable, "-c", "import chirpfix; print(chirpfix.__file__)", cwd=tmp_path, env=env)
    assert where.startswith(str(tmp_path))
    assert_demo_gives_fixes(
        sys.executable, "-c", "from chirpfix_tools.cli import main; main()", folder=tmp_path, env=env
    )


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_install_runs_the_demo(wheel, tmp_path, source):
    clone = PROJECT.as_uri().replace("file://", "git+file://localhost")  # Python 3.11's pip wants a host
    url = wheel.as_uri() if source == "wheel" else clone
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "-c", PROJECT / "constraints.txt", f"chirpfix[tools] @ {url}")
    assert_demo_gives_fixes(tmp_path / "venv/bin/chirpfix", folder=tmp_path)
    shutil.rmtree(tmp_path / "venv")


def test_help_lists_every_command_without_loading_any():
    script = "import sys\nfrom chirpfix_tools.cli import main\nmain(['--help'], standalone_mode=False)\n"
    script += "print(sorted(sys.modules))"
    printed = run(sys.executable, "-c", script)
    assert "'numpy'" not in printed
    for module in (PROJECT / "tools/chirpfix_tools/commands").glob("[a-z]*.py"):
        assert f"  {module.stem} " in printed


def test_a_command_names_the_extra_that_it_lacks():
    script = "import sys\nsys.modules['pyroomacoustics'] = None\nfrom chirpfix_tools.cli import main\nmain()"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"], capture_output=True, text=True, check=False, timeout=60
    )
    assert done.returncode == 1
    assert '"tools" extra' in done.stderr
    assert "Traceback" not in done.stderr
