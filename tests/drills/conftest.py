"""Real Mosquitto, and a hub on it."""

import pytest

from drilling import SEEDS, Drill
from live import mosquitto  # noqa: F401


@pytest.fixture(params=SEEDS)
def seed(request):
    return request.param


@pytest.fixture
def start(mosquitto, tmp_path):  # noqa: F811
    return lambda scene: Drill(mosquitto, scene, tmp_path)
