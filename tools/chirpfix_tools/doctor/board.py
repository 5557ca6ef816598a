"""Checks of the Pi itself. `root` is "/" except in tests."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

from chirpfix.anchor.audio import BLOCK_S
from chirpfix.anchor.health import cpu_temperature_c, undervoltage
from chirpfix.anchor.listener import Listener
from chirpfix.connection import I2S_DEVICE
from chirpfix.los.classifier import LosClassifier
from chirpfix.site import Site
from chirpfix.sound.ping import SAMPLE_RATE, ping_waveform
from chirpfix_tools.doctor.finding import Finding

OVERLAY = "dtoverlay=googlevoicehat-soundcard"
THROTTLES_AT_C = 80
TRIAL_S, TRIAL_PINGS = 3, 10  # about the busiest that a room gets
TRIAL_ECHOES = 12
COMFORTABLE_LOAD, HIGHEST_LOAD = 0.5, 0.9


def check_overlay(device: str, root: Path) -> Finding:
    config, cards = root / "boot/firmware/config.txt", root / "proc/asound/cards"
    if device != I2S_DEVICE:
        return Finding("overlay", "skipped", f'"{device}" is not the I2S card.')
    if cards.exists() and "sndrpigooglevoi" in cards.read_text():
        return Finding("overlay", "ok", "the I2S card is there.")
    if not config.exists():
        return Finding("overlay", "fail", f"there is no {config}. Off a Pi, name the microphone with --device.")
    lines = [line.strip() for line in config.read_text(errors="replace").splitlines()]
    if OVERLAY not in lines:
        return Finding("overlay", "fail", f"add {OVERLAY} under [all] in {config}, and reboot.")
    if rivals := [line for line in lines if re.match(r"dtoverlay=(max98357a|hifiberry|i2s-|iqaudio)", line)]:
        return Finding("overlay", "fail", f"{rivals[0]} takes the same pins. Remove it from {config}, and reboot.")
    return Finding("overlay", "fail", f"it is in {config} but not loaded. Put it under [all], and reboot.")


def check_power(root: Path) -> Finding:
    low, temperature_c = undervoltage(root / "sys"), cpu_temperature_c(root / "sys")
    if low:
        return Finding(
            "power", "fail", "the supply is too low. Use a 5.1 V supply of 2.5 A or more, and a short cable."
        )
    if temperature_c is not None and temperature_c >= THROTTLES_AT_C:
        return Finding(
            "power", "warn", f"the CPU is at {temperature_c:.0f} C and slows down. Give it air or a heat sink."
        )
    if low is None:
        return Finding("power", "skipped", "this machine does not report its supply.")
    return Finding("power", "ok", "no undervoltage.")


def check_wifi(root: Path) -> Finding:
    interfaces = sorted(path.parent.name for path in root.glob("sys/class/net/*/wireless"))
    if not interfaces:
        return Finding("wifi", "skipped", "there is no Wi-Fi interface.")
    iw = shutil.which("iw") or "/usr/sbin/iw"
    for interface in interfaces:
        try:
            answer = subprocess.check_output([iw, "dev", interface, "get", "power_save"], text=True, timeout=10)
        except (OSError, subprocess.SubprocessError):
            return Finding("wifi", "skipped", f'cannot ask {interface}. Install the "iw" package.')
        if answer.split()[-1:] == ["on"]:
            advice = "Put wifi.powersave = 2 under [connection] in a file in /etc/NetworkManager/conf.d/, and reboot."
            return Finding("wifi", "fail", f"power saving on {interface} delays arrivals. {advice}")
    return Finding("wifi", "ok", "power saving is off.")


def check_cpu(site: Site, anchor: str) -> Finding:
    """Times this machine on made-up pings with echoes, through the real listener."""
    rng, codes = np.random.default_rng(0), list(site.sources_by_code())
    sound = rng.normal(0, 1e-4, TRIAL_S * SAMPLE_RATE).astype(np.float32)
    for number, start in enumerate(np.linspace(0, TRIAL_S - 0.3, TRIAL_PINGS) * SAMPLE_RATE if codes else ()):
        ping = ping_waveform(codes[number % len(codes)], site.signal.band_hz)
        for echo, delay in enumerate([0, *np.sort(rng.integers(100, 2000, TRIAL_ECHOES))]):
            sound[int(start) + delay :][: len(ping)] += 0.003 / (1 + echo) * ping
    listener = Listener(site, anchor, LosClassifier.load(), "trial")
    started_s = time.process_time()
    for block in np.split(np.stack([sound, sound], axis=1), round(TRIAL_S / BLOCK_S)):
        listener.hear(block)
    load = (time.process_time() - started_s) / TRIAL_S
    seen = f"a busy room takes {100 * load:.0f} % of one core."
    if load < COMFORTABLE_LOAD:
        return Finding("cpu", "ok", seen)
    return Finding("cpu", "warn" if load < HIGHEST_LOAD else "fail", f"{seen} Use a faster Pi, or one microphone.")
