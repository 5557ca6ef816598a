"""Each fault that `doctor` looks for is named with its wire or setting."""

import os
import time

import numpy as np
import pytest
from msgspec.structs import replace

from chirpfix.connection import I2S_DEVICE, load_connection
from chirpfix.sound.ping import ping_waveform
from chirpfix_tools.doctor import board, sound
from chirpfix_tools.doctor.network import check_certificates, check_network
from chirpfix_tools.provisioning.certificates import new_authority
from live import Mosquitto, free_port

BAND = (16_500, 20_500)
NOISE = np.random.default_rng(0).normal(0, 1e-4, (2, 48_000)).astype(np.float32)
ZEROS = np.zeros(48_000)


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("left", "right", "microphones", "named"),
    [
        (NOISE[0], ZEROS, 1, "the level is -77 dBFS"),
        (ZEROS, ZEROS, 1, "data wire on GPIO20"),
        (ZEROS - 2**-31, ZEROS, 1, "stuck"),
        (ZEROS, NOISE[0], 1, "L/R pin to ground"),
        (NOISE[0], ZEROS, 2, "L/R pin to 3.3 V"),
        (NOISE[0], NOISE[0], 2, "Remove second_microphone"),
    ],
)
def test_a_silent_stuck_or_swapped_channel_is_told_apart(left, right, microphones, named):
    assert named in sound.check_channels(np.stack([left, right], axis=1), microphones).detail


def test_clipping_counts_only_on_a_channel_in_use():
    floating_right = np.stack([NOISE[0], np.sign(NOISE[1])], axis=1)
    assert [sound.check_clipping(floating_right, count).result for count in (1, 2)] == ["ok", "fail"]


@pytest.mark.parametrize(
    ("db_per_khz", "gain", "named"), [(0, 0.1, "at least"), (-10, 0.1, "Move band_hz"), (0, 1.2e-4, "Raise level_db")]
)
def test_the_response_shows_a_speaker_that_fades_or_is_too_quiet(db_per_khz, gain, named):
    spectrum = np.fft.rfft(np.pad(ping_waveform(1, BAND), (9600, 31_200)))
    slope = 10 ** (db_per_khz * np.clip(np.arange(len(spectrum)) - BAND[0], 0, None) / 1000 / 20)
    heard = (gain * np.fft.irfft(spectrum * slope)).astype(np.float32) + NOISE[1]
    assert named in sound.check_response(NOISE[0], heard, 48_000, 1, BAND).detail


@pytest.mark.parametrize(
    ("config", "cards", "named"),
    [
        ("#dtoverlay=googlevoicehat-soundcard", "", "add dtoverlay"),
        ("dtoverlay=googlevoicehat-soundcard\ndtoverlay=max98357a", "", "max98357a takes the same pins"),
        ("dtoverlay=googlevoicehat-soundcard", "", "not loaded"),
        ("", " 0 [sndrpigooglevoi]: RPi-simple", "is there"),
    ],
)
def test_the_overlay_is_missing_in_conflict_or_loaded(tmp_path, config, cards, named):
    root = tree(tmp_path, {"boot/firmware/config.txt": config, "proc/asound/cards": cards})
    assert named in board.check_overlay(I2S_DEVICE, root).detail


@pytest.mark.parametrize(
    ("alarm", "millidegrees", "result"), [(0, 50_000, "ok"), (1, 50_000, "fail"), (0, 82_000, "warn")]
)
def test_a_weak_supply_and_a_hot_cpu_are_found(tmp_path, alarm, millidegrees, result):
    files = {"hwmon/hwmon1/in0_lcrit_alarm": f"{alarm}\n", "thermal/thermal_zone0/temp": f"{millidegrees}\n"}
    tree(tmp_path / "sys/class", files)
    assert board.check_power(tmp_path).result == result


@pytest.mark.parametrize(("setting", "result"), [("on", "fail"), ("off", "ok")])
def test_wifi_power_saving_is_found(tmp_path, monkeypatch, setting, result):
    tree(tmp_path, {"sys/class/net/wlan0/wireless/x": "", "iw": f"#!/bin/sh\necho 'Power save: {setting}'"})
    (tmp_path / "iw").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert board.check_wifi(tmp_path).result == result


def test_a_wrong_password_authority_or_date_and_a_missing_hub_are_told_apart(chirpfix, program, tmp_path):
    port, secrets = free_port(), tmp_path / "lab-secrets"
    tree(tmp_path, {"lab.toml": 'name = "lab"\n[anchors.door]'})
    chirpfix("provision", tmp_path / "lab.toml", "--host", "127.0.0.1", "--port", port)
    door = load_connection(secrets / "anchors/door.toml")
    with Mosquitto(program("mosquitto"), secrets / "mosquitto.conf", port) as broker:
        broker.start()
        (certificates, no_hub), _ = check_network(door)
        (_, password), _ = check_network(replace(door, password="wrong"))
        (_, authority), _ = check_network(replace(door, ca=new_authority("other").certificate.decode()))
    assert certificates.result == "ok" and "Start its hub" in no_hub.detail
    assert "refused user" in password.detail and "not trusted" in authority.detail
    assert "date is before" in check_certificates(door, None, -1e9).detail
    ending = {"notBefore": "Jan  1 00:00:00 2000 GMT", "notAfter": "Jan  1 00:00:00 2001 GMT"}
    assert "has ended" in check_certificates(door, ending, time.time()).detail
