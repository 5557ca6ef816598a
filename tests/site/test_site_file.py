import pytest
from hypothesis import given
from hypothesis import strategies as st

from chirpfix.errors import ChirpfixError
from chirpfix.site import load_site, parse_site

GOOD = """name = "lab"
[anchors.door]
position = [0.3, 0.2, 2.5]
[anchors.desk]
position = [4, 0.2, 1]
[anchors.shelf]
position = [4, 5, 2.5]
[anchors.window]
position = [0.3, 5, 1]
[speakers.beep]
code = 1
anchor = "door"
offset = [0, 0, -0.06]
[tags.badge]
code = 3
"""


@pytest.mark.parametrize(
    ("typed", "instead_of", "key", "advice"),
    [
        ("positon = [4, 0.2", "position = [4, 0.2", "anchors.desk.positon", 'Did you mean "position"'),
        ("[Tags.badge]", "[tags.badge]", "Tags", 'Did you mean "tags"'),
        ("code = 1\n[tags.x]\ncode = 2\n", "code = 3\n", "speakers.beep.code", "such as 3"),
        ("code = 600", "code = 3", "tags.badge.code", "511"),
        ("", "code = 3", "tags.badge.code", "missing"),
        ('code = "3"', "code = 3", "tags.badge.code", "whole number"),
        ("[400, 500, 250]", "[4, 5, 2.5]", "anchors.shelf.position", "divide centimetres by 100"),
        ("[4, 5, nan]", "[4, 5, 2.5]", "anchors.shelf.position", "Give metres"),
        ("[4, 5]", "[4, 5, 2.5]", "anchors.shelf.position", "length 3"),
        ("[4, 0.2, 1]", "[4, 5, 2.5]", "anchors.shelf.position", "the same as anchors.desk"),
        ("[0, 0, -6]", "[0, 0, -0.06]", "speakers.beep.offset", "divide centimetres"),
        ("code = 3\nheight = 120", "code = 3", "tags.badge.height", "divide centimetres"),
        ('anchor = "dor"', 'anchor = "door"', "speakers.beep.anchor", 'Did you mean "door"'),
        ("", "[anchors.window]\nposition = [0.3, 5, 1]", "anchors", "A fix needs 4"),
        ("", "position = [0.3, 5, 1]", "anchors.window.position", "chirpfix survey"),
        ('[tags."a/#"]', "[tags.badge]", "tags.'a/#'", "Rename"),
        ("[tags]", "[tags.badge]", "tags.code", "[tags.NAME]"),
        ("[signal]\nband_hz = [16.5, 20.5]", 'name = "lab"', "signal", "Try [16500, 20500]"),
        ("bounds = [[8, 6, 3], [0, 0, 0]]", 'name = "lab"', "bounds", "lowest corner"),
    ],
)
def test_a_mistake_gets_one_line_with_the_file_the_key_and_the_fix(typed, instead_of, key, advice):
    with pytest.raises(ChirpfixError) as refusal:
        parse_site(GOOD.replace(instead_of, typed), "lab.toml", solving=True)
    message = str(refusal.value)
    assert message.startswith(f"lab.toml: {key}: ")
    assert advice in message
    assert "\n" not in message


def test_a_file_as_notepad_saves_it_reads_the_same(tmp_path):
    (tmp_path / "site.toml").write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    assert load_site(tmp_path / "site.toml") == parse_site(GOOD)


def test_speakers_in_separate_areas_may_share_a_code():
    site = parse_site(GOOD + '[anchors.far]\narea = "hall"\n[speakers.boop]\ncode = 1\nanchor = "far"\ndistance = 0.05')
    assert (site.sources_by_code("main")[1], site.sources_by_code("hall")[1]) == ("beep", "boop")


def test_a_huge_or_deeply_nested_file_is_refused(tmp_path):
    (tmp_path / "huge.toml").write_text("#" * (5 << 20))
    with pytest.raises(ChirpfixError, match="at most 4 MiB"):
        load_site(tmp_path / "huge.toml")
    with pytest.raises(ChirpfixError, match="not valid TOML"):
        parse_site("bounds = " + "[" * 100_000)


@given(st.integers(0, len(GOOD)), st.integers(0, 12), st.text('[]="\n.,-0123456789einfatx ', max_size=8))
def test_any_typing_slip_gives_a_site_or_a_message(place, removed, typed):
    try:
        site = parse_site(GOOD[:place] + typed + GOOD[place + removed :], "lab.toml", solving=True)
    except ChirpfixError as refusal:
        assert str(refusal).startswith("lab.toml: ")
    else:
        assert len(site.anchors) >= 4
