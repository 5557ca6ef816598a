"""Learning on site: the labels, the check, the way to the anchors and back, and what it gains."""

from dataclasses import replace as vary

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

import unlike_sites
from chirpfix.history import Entry, HistoryWriter, Run, history_path
from chirpfix.hub.outputs import add_outputs
from chirpfix.live_messages import AnchorStatus, SharedSite
from chirpfix.los.classifier import LosClassifier
from chirpfix.los.features import COLUMNS, FEATURES_VERSION, NINE
from chirpfix.messages import Arrival
from chirpfix.site import Signal
from chirpfix.site.outputs import History
from chirpfix.site_model import LARGEST_MODEL_MESSAGE_BYTES, ModelRequest, SiteModel
from chirpfix_tools.cli import main
from chirpfix_tools.demo.simulated_site import SimulatedSite, site_text
from chirpfix_tools.simulator import arrivals, scenes
from chirpfix_tools.site_learning.labels import labelled
from chirpfix_tools.site_learning.lessons import feature_rows, lessons_from
from chirpfix_tools.site_learning.training import Check, train
from live import collect
from services.test_simulated_site import running


def entries_of(site, received):
    run = Run(layout=SharedSite.of(site), features_version=FEATURES_VERSION)
    return [Entry(run, 1.8e9 + now_s, now_s, arrival) for now_s, arrival in received]


def write_history(folder, site, received):
    (path := folder / "site.toml").write_text(site_text(site))
    HistoryWriter(history_path(path)).write(entries_of(site, received), History(), 0)
    return path


def with_a_telltale(scene):
    """Arrivals with no sound. Their features are noise, but for one that gives a blocked path away."""
    rng, received = np.random.default_rng(0), [(now_s, arrival) for arrival, now_s in arrivals(scene)]
    blocked = {(a.anchor, a.t) for a, clear in unlike_sites.with_truth(scene, received) if not clear}

    def described(arrival):
        row = rng.normal(size=len(COLUMNS)).round(2).tolist()
        row[0] += 4 * ((arrival.anchor, arrival.t) in blocked)
        return replace(arrival, features=dict(zip(NINE, row, strict=False)), shape=row[len(NINE) :])

    return [(now_s, described(arrival)) for now_s, arrival in received]


@pytest.fixture(scope="module")
def walk():
    scene = scenes.walk(seconds=200, rate_hz=1.5, blocked=0.25)
    return scene, with_a_telltale(scene)


@pytest.mark.parametrize("second_microphone", [None, (0.1, 0, 0)])
def test_labels_match_the_truth_even_if_every_anchors_verdict_is_wrong(second_microphone):
    scene = scenes.walk(seconds=60, second_microphone=second_microphone)
    received = [(now_s, arrival) for arrival, now_s in arrivals(scene)]
    truth = {(a.anchor, a.microphone, a.t): clear for a, clear in unlike_sites.with_truth(scene, received)}
    misled = [(t, replace(a, p_los=1 - a.p_los) if a.source == "tag-1" else a) for t, a in received]
    labels = [(received[label.row][1], label.los) for label in labelled(scene.site, misled) if label.fix]
    assert len(labels) > 0.5 * len(truth) and sum(not los for _, los in labels) > 30
    assert np.mean([truth[a.anchor, a.microphone, a.t] == los for a, los in labels]) > 0.94


def test_the_check_is_on_later_time_than_the_training(walk):
    scene, received = walk
    lessons = lessons_from(entries_of(scene.site, received))
    assert lessons.earlier.groups.max() < lessons.later.groups.min()
    p_los = train(lessons, seed=0).load().run(lessons.later.features)
    assert np.mean((p_los > 0.5) == lessons.later.los) > 0.9


def test_a_tag_that_stood_still_teaches_nothing(tmp_path, refusal):
    scene = scenes.walk(seconds=40, speed_mps=0)
    assert "walk for ten minutes" in refusal(
        "learn", write_history(tmp_path, scene.site, with_a_telltale(scene)), "--no-send"
    )


def test_a_model_must_be_clearly_better_and_cost_no_fixes():
    good = Check(
        paths=900,
        errors_before=100,
        errors_after=50,
        fixes_before=200,
        fixes_after=200,
        beyond_chance=True,
        as_balanced=True,
    )
    assert good.objection is None
    for flaw in (
        {"errors_after": 95},
        {"errors_before": 0, "errors_after": 0},
        {"beyond_chance": False},
        {"as_balanced": False},
        {"fixes_after": 180},
    ):
        assert vary(good, **flaw).objection


def test_a_better_model_reaches_the_anchors_an_equal_one_does_not_and_it_rolls_back(
    walk, mosquitto, tmp_path, chirpfix, refusal
):
    scene, received = walk
    path = write_history(tmp_path, scene.site, received)
    learn, saved = ["learn", path, "--broker", mosquitto.url], tmp_path / "learnt.onnx"
    with SimulatedSite(scene, mosquitto.connection("walk"), tmp_path, lockstep=True) as site:
        site.start()
        add_outputs(site.hub)
        site.hub.link.settle()
        heard = collect(site.subscriber, site.subscriber.topics.anchor("+", "arrival"), Arrival)

        def judged_by(model):
            """The next second's arrivals."""
            site.step()
            heard.clear()
            while len(heard) < 6:
                site.step()
            return [a.p_los for a in heard] == pytest.approx(model.run(feature_rows(heard)).tolist(), abs=1e-3)

        assert judged_by(LosClassifier.load().model)
        epochs = {arrival.anchor: arrival.epoch for arrival in heard}
        with running(site):
            (first,) = chirpfix(*learn, "-o", saved)
            (second,) = chirpfix(*learn)
        assert first["sent"] and first["confirmed"] == list(scene.site.anchors)
        assert not second["sent"] and second["against"] == first["model"]
        assert judged_by(LosClassifier.load(saved).model)
        assert all(epochs.get(arrival.anchor, arrival.epoch) == arrival.epoch for arrival in heard)
        with running(site):
            assert chirpfix(*learn, "--rollback")[0]["model"] == "shipped"
            assert "nothing to roll back" in refusal(*learn, "--rollback")
        assert judged_by(LosClassifier.load().model)


def test_the_hub_keeps_a_model_through_a_restart_and_withdraws_it_in_another_band(rig_with, mosquitto):
    rig, models = rig_with(), []
    model = SiteModel(onnx=b"any", band_hz=Signal().band_hz)
    rig.client.publish(rig.topics.set_model, ModelRequest(request="1", model=model))
    rig.run(0.1)
    rig.restart_hub(mosquitto)
    rig.client.subscribe(
        rig.topics.model, SiteModel, lambda got: models.append(got.message), largest_bytes=LARGEST_MODEL_MESSAGE_BYTES
    )
    rig.edit(signal=Signal(band_hz=(14_000, 18_000)))
    assert models == [model, SiteModel()]


def test_an_anchor_refuses_a_damaged_model_and_keeps_listening(mosquitto, tmp_path):
    with SimulatedSite(scenes.walk(seconds=3), mosquitto.connection("walk"), tmp_path, lockstep=True) as site:
        site.start()
        link = site.subscriber
        statuses = collect(link, link.topics.anchor("a1", "status"), AnchorStatus)
        heard = collect(link, link.topics.anchor("a1", "arrival"), Arrival)
        link.publish(link.topics.model, SiteModel(onnx=b"not a model"))
        while site.now_s < 1.5:
            site.step()
    assert heard and (statuses[-1].model, statuses[-1].dropped) == ("shipped", {"unusable_model": 1})


def errors_before_and_after_learning(make_site, folder, seed=2):
    """Against the simulator's truth on a later walk, with the model that the anchors would be left with."""
    scene, response = make_site(seed, seconds=600)
    shipped, learnt = LosClassifier.load(), folder / "learnt.onnx"
    path = write_history(folder, scene.site, unlike_sites.heard(scene, response, shipped))
    said = CliRunner().invoke(main, ["learn", str(path), "--no-send", "-o", str(learnt)], catch_exceptions=False).output
    later = unlike_sites.later_walk(scene, seconds=240)
    heard, clear = zip(*unlike_sites.with_truth(later, unlike_sites.heard(later, response, shipped)), strict=True)
    in_use = LosClassifier.load(learnt) if learnt.exists() else shipped
    before, after = (np.mean((c.model.run(feature_rows(heard)) >= 0.5) != clear) for c in (shipped, in_use))
    print(f"{make_site.__name__}: {before:.1%} wrong before and {after:.1%} after, of {len(heard)} paths. {said}")
    return before, after


@pytest.mark.slow
def test_ten_minutes_of_walking_cuts_the_errors_by_a_third_over_three_sites_that_mislead_the_shipped_model(tmp_path):
    folders = {seed: tmp_path / str(seed) for seed in (2, 3, 4)}
    for folder in folders.values():
        folder.mkdir()
    errors = [errors_before_and_after_learning(unlike_sites.shelves, folder, seed) for seed, folder in folders.items()]
    before, after = np.transpose(errors)
    assert (after <= before).all() and after.sum() < before.sum() * 2 / 3


@pytest.mark.slow
@pytest.mark.parametrize("make_site", [unlike_sites.workshop, unlike_sites.studio, unlike_sites.office])
def test_learning_leaves_no_site_worse_off(make_site, tmp_path):
    before, after = errors_before_and_after_learning(make_site, tmp_path)
    assert after <= before
