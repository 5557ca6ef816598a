"""One fix as the NMEA 0183 sentences that autopilots and gpsd read."""

import math
from datetime import datetime
from functools import reduce
from operator import xor

from chirpfix.messages import Fix
from chirpfix.site.services import Origin

EQUATOR_RADIUS_M, ECCENTRICITY_SQUARED = 6_378_137.0, 6.694_379_990_14e-3  # WGS 84
KNOTS_PER_MPS = 3600 / 1852
MINUTE_DECIMALS = 7  # 0.19 mm
SATELLITES = 12  # autopilots will not use fewer than six, however many anchors heard the ping
R95_AT_HDOP_1_M = 0.25  # so an autopilot's usual limit on HDOP, 1.4, becomes a limit of 35 cm
LOWEST_HDOP, HIGHEST_HDOP = 0.5, 9.9
LONGEST_BURST_BYTES = 260


def fix_sentences(fix: Fix, ahead_s: float, origin: Origin, moment: datetime) -> bytes:
    """Where the tag is `ahead_s` after the fix, which is the UTC `moment`."""
    x, y, z = (place + speed * ahead_s for place, speed in zip((fix.x, fix.y, fix.z), fix.velocity, strict=True))
    latitude, longitude = _on_the_earth(*_east_and_north(x, y, origin), origin)
    place = f"{_angle(latitude, 2, 'NS')},{_angle(longitude, 3, 'EW')}"
    east_mps, north_mps = _east_and_north(fix.velocity[0], fix.velocity[1], origin)
    speed_mps = math.hypot(east_mps, north_mps)
    knots = f"{speed_mps * KNOTS_PER_MPS:.3f}"
    course = f"{round(math.degrees(math.atan2(east_mps, north_mps)), 1) % 360:.1f}"
    hdop = min(max(fix.r95_m / R95_AT_HDOP_1_M, LOWEST_HDOP), HIGHEST_HDOP)
    return _framed(
        f"GPGGA,{_time(moment)},{place},1,{SATELLITES},{hdop:.1f},{origin.altitude_m + z:.3f},M,0,M,,",
        f"GPRMC,{_time(moment)},A,{place},{knots},{course},{moment:%d%m%y},,,A",
        f"GPVTG,{course},T,,M,{knots},N,{speed_mps * 3.6:.3f},K,A",
    )


def no_fix_sentences(moment: datetime) -> bytes:
    return _framed(
        f"GPGGA,{_time(moment)},,,,,0,00,99.9,,M,,M,,",
        f"GPRMC,{_time(moment)},V,,,,,,,{moment:%d%m%y},,,N",
        "GPVTG,,T,,M,,N,,K,N",
    )


def _east_and_north(x: float, y: float, origin: Origin) -> tuple[float, float]:
    sine, cosine = math.sin(math.radians(origin.bearing_deg)), math.cos(math.radians(origin.bearing_deg))
    return x * cosine + y * sine, y * cosine - x * sine


def _on_the_earth(east_m: float, north_m: float, origin: Origin) -> tuple[float, float]:
    """By the ellipsoid's two radii at the origin, which is good to a few millimetres over 100 m."""
    latitude = math.radians(origin.latitude)
    squeeze = 1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    across_m = EQUATOR_RADIUS_M / math.sqrt(squeeze)
    along_m = across_m * (1 - ECCENTRICITY_SQUARED) / squeeze
    longitude = origin.longitude + math.degrees(east_m / ((across_m + origin.altitude_m) * math.cos(latitude)))
    return origin.latitude + math.degrees(north_m / (along_m + origin.altitude_m)), (longitude + 180) % 360 - 180


def _angle(degrees: float, digits: int, hemispheres: str) -> str:
    per_minute = 10**MINUTE_DECIMALS
    whole, rest = divmod(round(abs(degrees) * 60 * per_minute), 60 * per_minute)  # never rounds to 60 minutes
    return f"{whole:0{digits}}{rest / per_minute:0{MINUTE_DECIMALS + 3}.{MINUTE_DECIMALS}f},{hemispheres[degrees < 0]}"


def _time(moment: datetime) -> str:
    return f"{moment:%H%M%S}.{moment.microsecond // 10_000:02}"


def _framed(*bodies: str) -> bytes:
    return "".join(f"${body}*{reduce(xor, body.encode()):02X}\r\n" for body in bodies).encode()
