"""The way to add something site-wide to the hub."""

from chirpfix.live_messages import AnchorStatus, LiveFix, LiveNoFix, Silence
from chirpfix.messages import AreaStatus, Arrival
from chirpfix.site import Site


class Output:
    """Override what you need, and pass an instance to `Hub.add` in `outputs.add_outputs`.

    Every method runs on the hub's one thread, so none may wait. To publish or subscribe, keep `hub.link`.
    An exception is logged and counted, and stops neither the hub nor the other outputs.
    """

    def on_site(self, site: Site) -> None:
        """When added, and after each accepted edit."""

    def on_silence(self, silence: Silence) -> None:
        """When added, and on each change."""

    def on_arrival(self, arrival: Arrival, now_s: float) -> None: ...

    def on_fix(self, fix: LiveFix) -> None:
        """Of any `source`. Only an acoustic one is good to centimetres, or measures `z` and `velocity`."""

    def on_no_fix(self, no_fix: LiveNoFix) -> None: ...

    def on_area_status(self, status: AreaStatus) -> None: ...

    def on_anchor_status(self, anchor: str, status: AnchorStatus) -> None: ...

    def on_anchor_online(self, anchor: str, online: bool) -> None: ...

    def tick(self, now_s: float) -> None:
        """Ten times a second, on the clock of `Fix.t`."""

    def close(self) -> None: ...
