import pytest

STILL = ("--seconds", 9, "--set", "speed_mps=0")


def test_on_its_own_square_the_papers_chain_is_as_good_as_the_paper_reports(chirpfix):
    rows = {row["method"]: row for row in chirpfix("compare", "square", *STILL, "--seeds", 2)}
    assert list(rows) == ["chirpfix", "paper", "paper-extended"]
    assert rows["paper"]["answered"] > 0.8
    assert all(row["median_m"] < 0.053 for row in rows.values())
    assert rows["paper"]["inside_r95"] is None and rows["chirpfix"]["inside_r95"] > 0.5


def test_a_folder_scores_like_the_scene_that_it_holds(chirpfix, tmp_path):
    chirpfix("simulate", "square", "-o", tmp_path, *STILL)
    for saved, named in zip(chirpfix("compare", tmp_path), chirpfix("compare", "square", *STILL), strict=True):
        assert saved["fixes"] == named["fixes"] > 0
        assert saved["median_m"] == pytest.approx(named["median_m"], abs=0.001)


def test_what_cannot_be_compared_is_refused(refusal, tmp_path):
    assert "one area" in refusal("compare", "two-rooms")
    assert "more --seconds" in refusal("compare", "walk", "--seconds", 2)
    assert "site.toml" in refusal("compare", tmp_path)
    assert "sound is fixed" in refusal("compare", tmp_path, "--seeds", 3)
