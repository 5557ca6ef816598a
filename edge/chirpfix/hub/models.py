"""Keeps the models that were learnt on this site, and publishes the latest for the anchors."""

import logging
from pathlib import Path

import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.hub.output import Output
from chirpfix.link import Link, Received
from chirpfix.messages import Message
from chirpfix.site import Site
from chirpfix.site_model import LARGEST_MODEL_MESSAGE_BYTES, ModelAnswer, ModelRequest, SiteModel

log = logging.getLogger(__name__)

KEPT_MODELS = 5  # a rollback beyond these gives the shipped one


class _Kept(Message, frozen=True, kw_only=True):
    models: list[SiteModel]  # the latest last


class Models(Output):
    def __init__(self, link: Link, site_file: Path) -> None:
        self._link, self._path = link, site_file.with_name(f"{site_file.stem}.models.json")
        self._site, self._kept = Site(), self._load()
        self._published: SiteModel | None = None
        link.subscribe(
            link.topics.set_model,
            ModelRequest,
            self._on_request,
            largest_bytes=LARGEST_MODEL_MESSAGE_BYTES,
            most_per_s=5,
        )

    def on_site(self, site: Site) -> None:
        self._site = site
        self._publish()

    def _publish(self) -> SiteModel:
        model = self._kept[-1] if self._kept and self._kept[-1].band_hz == self._site.signal.band_hz else SiteModel()
        if model != self._published:
            self._published = model
            self._link.publish(self._link.topics.model, model, retain=True)
        return model

    def _on_request(self, received: Received[ModelRequest]) -> None:
        if received.retained:  # would be obeyed again at every reconnection
            return
        problem = None
        try:
            self._change_to(received.message.model)
        except ChirpfixError as error:
            problem = str(error)
        answer = ModelAnswer(request=received.message.request, model=self._publish().name, problem=problem)
        self._link.publish(self._link.topics.hub("model"), answer)

    def _change_to(self, model: SiteModel | None) -> None:
        if model is None and not self._kept:
            raise ChirpfixError("the anchors already have the shipped model, so there is nothing to roll back.")
        if model and model.band_hz != self._site.signal.band_hz:
            raise ChirpfixError("the model was learnt in another band. Walk again in the present one, and then learn.")
        kept = [*self._kept, model][-KEPT_MODELS:] if model else self._kept[:-1]
        write_atomically(self._path, msgspec.json.encode(_Kept(models=kept)))
        self._kept = kept

    def _load(self) -> list[SiteModel]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_Kept).models
        except FileNotFoundError:
            return []
        except (OSError, ValueError, msgspec.DecodeError) as error:
            log.warning('%s: %s. The anchors get the shipped model; run "chirpfix learn" again.', self._path, error)
            return []
