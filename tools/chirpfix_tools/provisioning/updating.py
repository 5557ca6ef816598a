"""Upgrades a site's Pis, so that a bad bundle costs at most one rollback."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chirpfix.errors import ChirpfixError
from chirpfix_tools.output import say
from chirpfix_tools.provisioning.backup import HubBackup, files_named_by
from chirpfix_tools.provisioning.bundle import find_bundle
from chirpfix_tools.provisioning.machine import Machine
from chirpfix_tools.provisioning.remote import Facts, RolledBack, Unreachable, as_admin

AT_ONCE = 6  # they share one Wi-Fi channel, so more would be no faster


@dataclass(frozen=True)
class Outcome:
    name: str
    result: Literal["updated", "rolled back", "failed", "unreachable", "skipped"]
    build: str | None = None  # what it runs now
    detail: str | None = None


@dataclass(frozen=True)
class Update:
    bundles: Path | None  # None keeps each Pi's build, and sends only its settings
    send_site: bool
    addresses: Mapping[str, str]

    def of_all(self, machines: Sequence[Machine]) -> Iterator[Outcome]:
        """One at a time until an anchor has come up, and then the rest together."""
        waiting = list(machines)
        while waiting:
            machine = waiting.pop(0)
            yield (outcome := self.of_one(machine))
            if outcome.result in ("rolled back", "failed"):
                yield from (Outcome(other.name, "skipped", detail=f'"{machine.name}" failed') for other in waiting)
                return
            if outcome.result == "updated" and machine.is_anchor:
                break
        with ThreadPoolExecutor(AT_ONCE) as pool:
            yield from pool.map(self.of_one, waiting)

    def of_one(self, machine: Machine) -> Outcome:
        say(f"Updating {machine.name}.")
        old = None
        try:
            with as_admin(machine, self.addresses.get(machine.name)) as remote:
                facts = remote.facts()
                if (old := facts.build) is None:
                    raise ChirpfixError('its first install never finished. Run "chirpfix install", or flash it again.')
                if machine.is_hub and facts.site_text:
                    _back_up(machine, facts)
                    keep_what_is_replaced(machine, facts, self.send_site)
                bundle = find_bundle(self.bundles, facts.release) if self.bundles else None
                sent = bundle if bundle and bundle.build != old else None
                payload = machine.payload(sent or old, send_site=self.send_site, restore=not facts.site_text)
                remote.apply(payload, "update")
                if machine.is_hub and self.send_site:
                    HubBackup(machine.folder).save_sent_site(machine.site_text)
                return Outcome(machine.name, "updated", sent.build if sent else old)
        except RolledBack as error:
            return Outcome(machine.name, "rolled back", old, str(error))
        except Unreachable as error:
            advice = f"Check its power and network, or give --at {machine.name}=ADDRESS."
            if "host key" in str(error).lower():
                advice = "That Pi was not set up under this name, or was since replaced. Flash or install it again."
            return Outcome(
                machine.name, "failed" if old else "unreachable", None, f"{str(error).rstrip('.')}. {advice}"
            )
        except ChirpfixError as error:
            return Outcome(machine.name, "failed", old, str(error))


def keep_what_is_replaced(hub: Machine, facts: Facts, send_site: bool = False) -> None:
    """What was edited or put on the hub may exist nowhere else."""
    coming = files_named_by(hub.site, hub.site_file)
    if send_site:
        coming["site.toml"] = hub.site_text.encode()
    present = facts.hub_files | {"site.toml": (facts.site_text or "").encode()}
    for name, content in coming.items():
        if name in present and present[name] is None:
            raise ChirpfixError(
                f"the hub's {name} is too large to keep a copy of, and yours would replace it. "
                "Move yours from beside the site file, or delete the hub's."
            )
        if (earlier := present.get(name)) and earlier != content:
            kept = HubBackup(hub.folder).set_aside(name, earlier)
            say(f"The hub's {name} differs from yours, and is kept as {kept}.")


def back_up_hub(hub: Machine, address: str | None) -> None:
    """Changes nothing on the Pi."""
    with as_admin(hub, address) as remote:
        facts = remote.facts()
    if not facts.site_text:
        raise ChirpfixError(f'"{hub.name}" has no site file, so the backup stays as it was. Run "chirpfix update".')
    _back_up(hub, facts)


def _back_up(hub: Machine, facts: Facts) -> None:
    HubBackup(hub.folder).save(facts.site_text or "", hub.site_text, facts.hub_files)
    say(f"The hub is backed up in {hub.folder.path}, apart from its history and the map's keys.")
