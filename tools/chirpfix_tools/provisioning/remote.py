"""Running the installer on a Pi, over the user's own ssh."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix_tools.provisioning.bundle import as_tar
from chirpfix_tools.provisioning.machine import ADMIN, Machine, Payload, firmware
from chirpfix_tools.provisioning.programs import find_program

SSH_FAILED = 255
ROLLED_BACK = 3  # as firmware/pi/install.py exits
UNPACK = 'cd "$(mktemp -d "${TMPDIR:-/var/tmp}/chirpfix.XXXXXX")" && tar -xmf - && pwd'


class Unreachable(ChirpfixError):
    pass


class RolledBack(ChirpfixError):
    pass


class Facts(msgspec.Struct, frozen=True):
    """What firmware/pi/probe.py found."""

    release: str
    architecture: str
    build: str | None
    config_txt: str | None
    site_text: str | None
    hub_files: dict[str, bytes | None]  # beside its site file; None for one that did not fit
    other_broker_settings: list[str]  # the files in which its owner has set Mosquitto up


@dataclass(frozen=True)
class Remote:
    destination: str
    options: tuple[str, ...] = ()
    attended: bool = True  # whether ssh and sudo may ask for passwords, and progress is shown

    def facts(self) -> Facts:
        output = self._run("python3 -" if self.attended else "sudo python3 -", firmware("pi/probe.py").encode())
        facts = msgspec.json.decode(output.splitlines()[-1], type=Facts)
        if facts.architecture != "arm64":
            raise ChirpfixError(f"{self.destination}: its OS is {facts.architecture}. Use 64-bit Raspberry Pi OS.")
        return facts

    def apply(self, payload: Payload, action: str, reboot: bool = False) -> None:
        """The secrets travel on standard input into a private folder, which is removed whatever happens."""
        folder = shlex.quote(self._run(UNPACK, as_tar(payload)).splitlines()[-1])
        script = f"python3 -B {folder}/install.py {action}"
        if reboot:  # after a pause, so that ssh can report success
            script += " && systemd-run --quiet --on-active=3 systemctl reboot"
        self._run(f"trap : HUP; sudo sh -c {shlex.quote(script)}; status=$?; rm -rf {folder}; exit $status")

    def _run(self, command: str, given: bytes | None = None) -> str:
        on_terminal = self.attended and given is None
        patience = ("-oConnectTimeout=10", "-oServerAliveInterval=15")
        words = [find_program("ssh"), *self.options, *patience, "-t" if on_terminal else "-T"]
        done = subprocess.run(
            [*words, "--", self.destination, command],
            input=None if on_terminal else given or b"",
            stdout=2 if on_terminal else subprocess.PIPE,
            stderr=None if on_terminal else subprocess.PIPE,
        )
        cause = (done.stderr or b"see the message above.").decode(errors="replace").strip().rpartition("\n")[2]
        if done.returncode == SSH_FAILED:
            raise Unreachable(f"ssh to {self.destination} failed: {cause}")
        if done.returncode == ROLLED_BACK:
            raise RolledBack(cause)
        if done.returncode:
            raise ChirpfixError(f"{self.destination}: {cause}")
        return (done.stdout or b"").decode(errors="replace")


def as_owner(address: str) -> Remote:
    """`address` is [USER@]HOST[:PORT], and ssh logs in however it usually does."""
    if with_port := re.fullmatch(r"([^:]+):(\d+)", address):
        return Remote(with_port[1], ("-p", with_port[2]))
    return Remote(address)


@contextmanager
def as_admin(machine: Machine, address: str | None = None) -> Iterator[Remote]:
    """With the site's key, and only to a Pi that holds this machine's host key."""
    folder, plain = machine.folder, as_owner(address or machine.settings.address_of(machine.name))
    with TemporaryDirectory() as scratch:
        known = Path(scratch, "known_hosts")
        known.write_text(f"{machine.host_name} {folder.public_half(folder.host_key_file(machine.name))}")
        options = (
            "-l", ADMIN, "-i", str(folder.ssh_key_file), "-oIdentitiesOnly=yes", "-oBatchMode=yes",
            f"-oHostKeyAlias={machine.host_name}", f'-oUserKnownHostsFile="{known}"', "-oStrictHostKeyChecking=yes",
            "-oHostKeyAlgorithms=ecdsa-sha2-nistp384", "-oUpdateHostKeys=no",
        )  # fmt: skip
        yield Remote(plain.destination, (*plain.options, *options), attended=False)
