"""Real Mosquitto."""

from live import mosquitto  # noqa: F401
