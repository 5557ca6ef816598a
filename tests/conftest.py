"""Fixtures that every test may use."""

import json
import os
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import settings

from chirpfix_tools.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def program():
    """Finds a program. A missing one skips the test, but fails it under CI."""

    def find(name):
        if path := shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin:/sbin"):
            return path
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see .ci/run")

    return find


@pytest.fixture(scope="session")
def chirpfix():
    """Runs a command that must succeed, and returns the JSON lines that it printed."""

    def run(*words):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


@pytest.fixture(scope="session")
def refusal():
    """Runs a command that must fail without a traceback, and returns its message."""

    def run(*words):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code != 0, result.stdout
        return result.stderr

    return run
