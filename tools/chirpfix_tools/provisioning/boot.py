"""Edits a stock boot partition so that the Pi installs chirpfix when it first starts.

Each release's own first-boot hook only enables chirpfix-first-boot.service and restarts; that unit does the rest.
"""

import re
import secrets

import yaml

from chirpfix.errors import ChirpfixError
from chirpfix_tools.provisioning.machine import Machine, Payload, firmware
from chirpfix_tools.provisioning.partition import Partition

FOLDER = "chirpfix"
UNIT = "chirpfix-first-boot.service"
HOOK = f"cp /boot/firmware/{FOLDER}/{UNIT} /etc/systemd/system/ && systemctl enable {UNIT}"
# With no user named, the stock image waits at its console for one. That holds up multi-user.target, and so runcmd.
# A userconf file answers the dialog, which must then run. The Pi looks for one, since it may be added after this.
SKIP_USER_DIALOG = "ls /boot/firmware/userconf* 2>/dev/null || systemctl --no-block stop userconfig.service || true"
FIRST_RUN = """\
#!/bin/sh
rm -f /boot/firmware/firstrun.sh
sed -i -E 's/ systemd\\.(run|run_success_action|unit)=[^ ]*//g' /boot/firmware/cmdline.txt
"""
FIRST_RUN_WORDS = [
    "systemd.run=/boot/firmware/firstrun.sh",
    "systemd.run_success_action=reboot",
    "systemd.unit=kernel-command-line.target",
]
STOCK_IMAGE = "Use Raspberry Pi OS Lite (64-bit), Trixie or Bookworm."


def release_of(partition: Partition) -> str:
    """The partition does not name its release, so this goes by what each one's first boot needs."""
    names = partition.names()
    if not {"config.txt", "cmdline.txt"} <= names:
        raise ChirpfixError("this is not a Pi's boot partition. Give an image, or the card's volume \"bootfs\".")
    if names & {"kernel.img", "kernel7.img", "kernel7l.img"}:
        raise ChirpfixError(f"this OS is 32-bit, which onnxruntime does not support. {STOCK_IMAGE}")
    if not {"kernel8.img", "initramfs8"} <= names:
        raise ChirpfixError(f"this OS is too old, or is not Raspberry Pi OS. {STOCK_IMAGE}")
    return "trixie" if "meta-data" in names or "resize" in partition.read("cmdline.txt").split() else "bookworm"


def with_overlay(config_txt: str) -> str:
    addition = firmware("anchor/config.txt")
    return config_txt if addition in config_txt else f"{config_txt.rstrip()}\n\n{addition}"


def prepare_partition(partition: Partition, machine: Machine, payload: Payload, wifi_country: str | None) -> None:
    """What Raspberry Pi Imager or the owner put there is kept. Every edit is worked out before the first is made."""
    names, words = partition.names(), partition.read("cmdline.txt").split()
    edits = {"config.txt": with_overlay(partition.read("config.txt"))} if machine.is_anchor else {}
    if "meta-data" in names:
        instance = f"chirpfix-{secrets.token_hex(4)}"  # cloud-init runs once for each
        edits["user-data"] = _user_data(_read_yaml(partition, "user-data"), machine.host_name)
        edits["meta-data"] = yaml.safe_dump(_read_yaml(partition, "meta-data") | {"instance-id": instance})
        words = _with_word(words, f"ds=nocloud;i={instance}")
    else:
        edits["firstrun.sh"] = _first_run(partition.read("firstrun.sh") if "firstrun.sh" in names else FIRST_RUN)
        if not any(word.startswith("systemd.run=") for word in words):
            words += FIRST_RUN_WORDS
    if wifi_country:  # early in the line, since Imager's script cuts off all that follows its own words
        words = _with_word(words, f"cfg80211.ieee80211_regdom={wifi_country}")
    edits["cmdline.txt"] = " ".join(words) + "\n"

    partition.new_folder(FOLDER)
    for name, content in payload.items():
        partition.write(f"{FOLDER}/{name}", content)
    for name, text in edits.items():
        partition.write(name, text.encode())


def _with_word(words: list[str], word: str) -> list[str]:
    key = word.partition("=")[0]
    return [word, *(other for other in words if other.partition("=")[0] != key)]


def _read_yaml(partition: Partition, name: str) -> dict:
    advice = "Correct it, or write the card afresh."
    try:
        document = yaml.safe_load(partition.read(name)) if name in partition.names() else None
    except yaml.YAMLError as error:
        raise ChirpfixError(f"{name} on the boot partition is not valid YAML. {advice}") from error
    if not isinstance(document, dict | None):
        raise ChirpfixError(f"{name} on the boot partition holds no cloud-init settings. {advice}")
    return document or {}


def _user_data(theirs: dict, host_name: str) -> str:
    def with_command(key: str, command: str) -> list:
        return [*(other for other in theirs.get(key) or [] if other != command), command]

    ours = {"hostname": host_name, "runcmd": with_command("runcmd", HOOK), "power_state": {"mode": "reboot"}}
    ours["bootcmd"] = with_command("bootcmd", SKIP_USER_DIALOG)
    return "#cloud-config\n" + yaml.safe_dump(theirs | ours, sort_keys=False, width=200)


def _first_run(script: str) -> str:
    """The hook goes just before the line where the script removes itself."""
    if HOOK in script:
        return script
    edited, count = re.subn(r"(?m)^(?=rm .*firstrun\.sh$)", f"{HOOK}\n", script, count=1)
    if not count:
        raise ChirpfixError("the boot partition has a firstrun.sh that is not Raspberry Pi Imager's. Remove it first.")
    return edited
