"""Asks the hub to change the anchors' model, and sees which anchors have it."""

import secrets
from collections.abc import Callable

from chirpfix.errors import ChirpfixError
from chirpfix.link import PATIENCE_S, Link, Received
from chirpfix.live_messages import AnchorStatus, Online
from chirpfix.site_model import LARGEST_MODEL_MESSAGE_BYTES, ModelAnswer, ModelRequest, SiteModel
from chirpfix.topics import name_in
from chirpfix_tools.connecting import shared_site


class Fleet:
    def __init__(self, link: Link) -> None:
        self.model = SiteModel()
        self._link, self._hub_online = link, False
        self._answers: dict[str, ModelAnswer] = {}
        self._online: dict[str, bool] = {}
        self._using: dict[str, str | None] = {}
        topics = link.topics
        link.subscribe(topics.model, SiteModel, self._on_model, largest_bytes=LARGEST_MODEL_MESSAGE_BYTES)
        link.subscribe(topics.hub("online"), Online, self._on_hub_online)
        link.subscribe(topics.hub("model"), ModelAnswer, self._on_answer)
        link.subscribe(topics.anchor("+", "online"), Online, self._on_anchor_online)
        link.subscribe(topics.anchor("+", "status"), AnchorStatus, self._on_status)
        self._anchors = list(shared_site(link).anchors)
        if not self._hub_online:
            raise ChirpfixError('the hub is offline, and it is what keeps the model. Start it with "chirpfix hub".')

    def change_to(self, model: SiteModel | None) -> str:
        """None rolls back. Returns the name of the model now in use."""
        request = secrets.token_hex(4)
        self._link.publish(self._link.topics.set_model, ModelRequest(request=request, model=model))
        if not self._wait_until(lambda: request in self._answers):
            raise ChirpfixError("the hub did not answer. Check that it runs, and use its own login with --connection.")
        if problem := self._answers[request].problem:
            raise ChirpfixError(problem)
        return self._answers[request].model

    def anchors_by_outcome(self, name: str) -> dict[str, list[str]]:
        """Waits for the anchors that are online to say that they use this model."""

        def outcome(anchor: str) -> str:
            if not self._online.get(anchor):
                return "offline"
            return "confirmed" if self._using.get(anchor) == name else "unconfirmed"

        self._wait_until(lambda: "unconfirmed" not in map(outcome, self._anchors))
        kinds = ("confirmed", "offline", "unconfirmed")
        return {kind: [anchor for anchor in self._anchors if outcome(anchor) == kind] for kind in kinds}

    def _wait_until(self, done: Callable[[], bool]) -> bool:
        deadline_s = self._link.deliver() + PATIENCE_S
        while not done() and self._link.deliver(0.1) < deadline_s:
            pass
        return done()

    def _on_model(self, received: Received[SiteModel]) -> None:
        self.model = received.message

    def _on_hub_online(self, received: Received[Online]) -> None:
        self._hub_online = received.message.online

    def _on_answer(self, received: Received[ModelAnswer]) -> None:
        self._answers[received.message.request] = received.message

    def _on_anchor_online(self, received: Received[Online]) -> None:
        self._online[name_in(received.topic)] = received.message.online

    def _on_status(self, received: Received[AnchorStatus]) -> None:
        self._using[name_in(received.topic)] = received.message.model
