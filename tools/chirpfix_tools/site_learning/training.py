"""Trains a site's model, and decides on later data whether it beats the one in use."""

from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from scipy.special import logit

from chirpfix.errors import ChirpfixError
from chirpfix.los.classifier import KIND, LosClassifier
from chirpfix.los.features import FEATURES_VERSION
from chirpfix.los.model import Model
from chirpfix.site_model import SiteModel
from chirpfix.solver.locator import CLEAR_PATH_ODDS
from chirpfix_tools.learning.export import export
from chirpfix_tools.learning.methods import fit
from chirpfix_tools.learning.validation import score
from chirpfix_tools.site_learning.labels import Heard, fixes_from
from chirpfix_tools.site_learning.lessons import Lessons, feature_rows, has_features

METHOD = "boosting"  # on a few thousand rows it did as well as the networks or better, in a third of the time
LEAST_CUT = 0.1  # of the errors; less is not worth a change
STANDARD_ERRORS = 2.0  # that the gain must exceed, taken between spells
FIXES_KEPT = 0.98  # the solver's count moves by less than this between equally good models


@dataclass(frozen=True)
class Check:
    """Both models on the later data, against the solver's labels."""

    paths: int
    errors_before: int
    errors_after: int
    fixes_before: int
    fixes_after: int
    beyond_chance: bool
    as_balanced: bool  # no worse with clear and blocked paths counting equally, though most paths are clear

    @property
    def objection(self) -> str | None:
        if self.errors_after >= (1 - LEAST_CUT) * self.errors_before:
            return f"it does not cut the errors by {LEAST_CUT:.0%}"
        if not self.as_balanced:
            return "it gains only by calling more paths clear"
        if not self.beyond_chance:
            return "its gain may be chance, and a longer walk would tell"
        return "it gives fewer fixes" if self.fixes_after < FIXES_KEPT * self.fixes_before else None


def train(lessons: Lessons, seed: int) -> SiteModel:
    fitted = fit(METHOD, lessons.earlier, seed)
    # The solver adds its own odds of a clear path, so the model keeps only what this site's have beyond those.
    added = min(float(logit(lessons.earlier.los.mean())), np.log(CLEAR_PATH_ODDS))
    content, _ = export(
        replace(fitted, intercept=fitted.intercept - added), lessons.earlier, KIND, FEATURES_VERSION, METHOD
    )
    return SiteModel(onnx=content, band_hz=lessons.band_hz)


def check(lessons: Lessons, in_use: SiteModel, new: SiteModel) -> Check:
    later, models = lessons.later, [_as_an_anchor_would(in_use), _as_an_anchor_would(new)]
    verdicts = [model.run(later.features) for model in models]
    before, after = ((p_los >= 0.5) != later.los for p_los in verdicts)
    gains = np.bincount(np.unique(later.groups, return_inverse=True)[1], before.astype(int) - after)
    beyond_chance = len(gains) > 2 and gains.mean() > STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
    fixes_before, fixes_after = (
        sum(len(fixes_from(site, _judged_by(model, heard))) for site, heard in lessons.later_heard) for model in models
    )
    as_balanced = score(later.los, verdicts[1]).balanced_accuracy >= score(later.los, verdicts[0]).balanced_accuracy
    errors = int(before.sum()), int(after.sum())
    return Check(len(later), *errors, fixes_before, fixes_after, bool(beyond_chance), as_balanced)


def _as_an_anchor_would(model: SiteModel) -> Model:
    with suppress(ChirpfixError):  # from before an upgrade, so the anchors have refused it too
        if learnt := model.load():
            return learnt
    return LosClassifier.load().model


def _judged_by(model: Model, heard: Heard) -> Heard:
    """The speakers' pings too, since the clocks depend on how those are judged."""
    heard = [(now_s, arrival) for now_s, arrival in heard if has_features(arrival)]
    verdicts = model.run(feature_rows(arrival for _, arrival in heard)).tolist() if heard else []
    return [
        (now_s, msgspec.structs.replace(arrival, p_los=p_los, los=p_los >= 0.5))
        for (now_s, arrival), p_los in zip(heard, verdicts, strict=True)
    ]
