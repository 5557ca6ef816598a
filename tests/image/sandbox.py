"""Runs a command where arm64 programs work: `sandbox.py QEMU [--offline] COMMAND...`. Needs root and Linux 6.7.

The emulator is registered in a namespace of the command's own, so this computer's settings stay as they are.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

ARM64_ELF = r"\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00"
ELF_MASK = r"\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff"
INSIDE = """
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc || { echo "This needs Linux 6.7 or later." >&2; exit 1; }
printf %s "$RULE" > /proc/sys/fs/binfmt_misc/register
[ -z "$OFFLINE" ] || ip link set lo up
"$@"
"""


def main(qemu, *command):
    if os.geteuid():
        sys.exit("This builds a Debian root, which needs root. Run it with sudo.")
    offline = command[0] == "--offline"
    rule = f":arm64:M::{ARM64_ELF}:{ELF_MASK}:{Path(qemu).resolve()}:FC"
    environment = {**os.environ, "RULE": rule, "OFFLINE": "yes" * offline, "QEMU_CPU": "cortex-a53"}
    namespaces = ["unshare", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc", *["--net"] * offline]
    # The shell stops itself until its users are mapped, which only a process outside the namespace can do.
    words = ["unshare", "--user", "sh", "-c", 'kill -STOP $$; exec "$@"', "-", *namespaces, "sh", "-ec", INSIDE, "-"]
    child = subprocess.Popen([*words, *command[offline:]], env=environment)
    os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    for ids in ("uid", "gid"):
        Path(f"/proc/{child.pid}/{ids}_map").write_text("0 0 65536")
    child.send_signal(signal.SIGCONT)
    sys.exit(child.wait())


if __name__ == "__main__":
    main(*sys.argv[1:])
