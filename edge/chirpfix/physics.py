"""The speed of sound."""

import math

NOMINAL_SOUND_MPS = 343.0  # turns a Doppler stretch into a radial speed, where the temperature is unknown
ROOM_TEMPERATURE_C = 21.0


def sound_speed_mps(temperature_c: float) -> float:
    return 331.3 * math.sqrt(1 + temperature_c / 273.15)


def temperature_c(speed_mps: float) -> float:
    return 273.15 * ((speed_mps / 331.3) ** 2 - 1)
