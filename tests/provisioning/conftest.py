"""A small site to provision."""

import pytest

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
