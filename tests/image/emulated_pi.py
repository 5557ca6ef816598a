"""An arm64 Debian root that plays a Pi, with a FIFO as its microphone. It works only inside sandbox.py."""

import fcntl
import os
import shutil
import socket
import subprocess
import termios
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from chirpfix.anchor.audio import BLOCK_S
from chirpfix.site import Signal
from chirpfix.sound.ping import SAMPLE_RATE, ping_waveform

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SLOWDOWN = 10  # the emulator cannot keep up with real time
PATIENCE_S = 600
MICROPHONE = 'pcm.check { type file; slave.pcm { type null }; file "/dev/null"; infile "/microphone"; format raw }\n'


class EmulatedPi:
    def __init__(self, root, stack):
        self.root, self._stack = root, stack

    def run(self, script):
        environment = {"PATH": PATH, "QEMU_CPU": os.environ["QEMU_CPU"]}
        words = [shutil.which("chroot"), self.root, "sh", "-ec", script]
        return subprocess.run(words, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout

    def start_enabled_services(self):
        self._stack.callback(self.run, "for unit in $(ls /run/check); do systemctl stop $unit; done")
        for unit in ("mosquitto.service", "chirpfix-hub.service", "chirpfix-anchor.service"):
            self.run(f"systemctl is-enabled {unit}; systemctl restart {unit} || ! cat /run/check/{unit}/log >&2")

    def start_sshd(self):
        self.run("mkdir -p /run/sshd; /usr/sbin/sshd -o ListenAddress=127.0.0.1 -E /run/sshd.log")
        self._stack.callback(self.run, "kill $(cat /run/sshd.pid)")
        wait_for_port(22)

    def hear_a_ping_each_second(self, code):
        second = np.random.default_rng(0).normal(0, 1e-4, SAMPLE_RATE)
        ping = 0.01 * ping_waveform(code, Signal().band_hz)
        second[SAMPLE_RATE // 2 :][: len(ping)] += ping
        periods = np.repeat(second * 2**31, 2).astype("<i4").reshape(round(1 / BLOCK_S), -1)
        fifo, stop = os.open(self.root / "microphone", os.O_RDWR), threading.Event()

        def feed():
            count = 0
            while not stop.wait(SLOWDOWN * BLOCK_S):
                if not any(fcntl.ioctl(fifo, termios.FIONREAD, bytes(4))):  # ALSA takes only whole periods
                    os.write(fifo, periods[count % len(periods)].tobytes())
                    count += 1

        threading.Thread(target=feed, daemon=True).start()
        self._stack.callback(stop.set)


def wait_for_port(port):
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            assert time.monotonic() < deadline
            time.sleep(0.2)


@contextmanager
def emulated_pi(stock_root, root):
    if [name for _, name in socket.if_nameindex() if not name.startswith(("lo", "sit", "tunl", "ip6tnl"))]:
        raise RuntimeError('This must run with no network. Use "make image-check".')
    subprocess.run(["cp", "-a", stock_root, root], check=True)
    shutil.copy(Path(__file__).with_name("systemctl"), root / "usr/local/bin")
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")  # packages start no service of their own
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    (root / "etc/hosts").write_text("127.0.0.1\tlocalhost\n")
    (root / "etc/asound.conf").write_text(MICROPHONE)
    os.mkfifo(root / "microphone")
    (root / "microphone").chmod(0o666)
    with ExitStack() as stack:
        for folder in ("dev", "proc"):
            subprocess.run(["mount", "--rbind", f"/{folder}", root / folder], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", root / folder])
        yield EmulatedPi(root, stack)
