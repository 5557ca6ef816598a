"""Edits keep the rest of a site file as its owner wrote it."""

import re
from importlib.resources import files

import pytest

from chirpfix.errors import ChirpfixError
from chirpfix.site import parse_site
from chirpfix.web.edits import PutAnchor, PutFloor, PutTag, PutZone, Remove, edited

STARTER = files("chirpfix_tools").joinpath("starter_site.toml").read_text()
STYLES = {
    "starter": STARTER,
    "windows": STARTER.replace("\n", "\r\n"),
    "no last line end": STARTER.rstrip(),
    "inline": "# one\n[anchors]\nnorth = {position = [0, 0, 1]}\nsouth-west = {position = [1, 0, 1]}\n"
    "# two\n[tags]\nbadge = {code = 1}\n",
    "all inline": "# one\nanchors = {north = {position = [0, 0, 1]}, south-west = {position = [1, 0, 1]}}\n"
    "tags = {badge = {code = 1}}\n",
    "dotted": "# one\n[anchors]\nnorth.position = [0, 0, 1]\nsouth-west.position = [1, 0, 1]\n[tags]\nbadge.code = 1\n",
    "dotted at the top": "anchors.north.position = [0, 0, 1]\nanchors.south-west.position = [1, 0, 1]\n"
    "tags.badge.code = 1\n# one\nname = 'x'\n",
    "scattered": "[anchors.north]\nposition = [0, 0, 1]\n\n# one\n[tags.badge]\ncode = 1\n\n# two\n"
    "[anchors.south-west]\nposition = [1, 0, 1]\n",
}
EDITS = [
    PutAnchor(name="hall.door", new=True, place=(1, 2, 2.4), measured=True, speaker=True),
    PutAnchor(name="north", place=(4.1, 5, 1), measured=False),
    PutTag(name="küche", new=True, height=1.1),
    PutTag(name="badge", level_db=-10),
    PutZone(name="desk", new=True, corners=[(0, 0), (1, 0), (1, 1)], label='"A"\n[web]'),
    PutFloor(name="ground", new=True, areas=["main"]),
    Remove(kind="anchor", name="south-west"),
]


def comments(text):
    return re.findall(r"(?m)^#.*\S", text)


@pytest.mark.parametrize("style", STYLES)
def test_every_way_of_writing_a_site_file_takes_every_edit(style):
    text = STYLES[style]
    before = parse_site(text)
    for edit in EDITS:
        text = edited(text, edit)
    site = parse_site(text)
    assert comments(text) == comments(STYLES[style]) and site.name == before.name
    assert set(site.anchors) == {*before.anchors, "hall.door"} - {"south-west"}
    assert (site.anchors["north"].position, site.anchors["north"].near) == (None, (4.1, 5, 1))
    assert site.speakers["hall.door-speaker"].anchor == "hall.door"
    assert (site.tags["küche"].height, site.tags["badge"].level_db) == (1.1, -10)
    assert site.zones["desk"].label == '"A"\n[web]' and site.area("main").floor == "ground"
    assert text.count("\r\n") == (text.count("\n") if style == "windows" else 0)


def test_a_comment_stays_above_the_table_that_it_introduces():
    text = edited(STARTER, EDITS[0])
    assert text.index('[anchors."hall.door"]') < text.index("# Speakers keep")
    text = edited(STARTER, PutAnchor(name="south-west", place=(1, 1, 1), measured=False))
    assert text.index("near = [1.0, 1.0, 1.0]") < text.index("# Speakers keep")


@pytest.mark.parametrize(("kind", "edit"), [("anchor", EDITS[0]), ("tag", EDITS[2]), ("zone", EDITS[4])])
def test_adding_and_removing_leaves_the_file_as_it_was(kind, edit):
    assert edited(edited(STARTER, edit), Remove(kind=kind, name=edit.name)).split() == STARTER.split()


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ('[web]\nlisten = "everywhere"', '"0.0.0.0" for all'),
        ('[web]\nhost = "hub.lan:8737"', "with no port"),
        ('[web]\ncertificate = "map.crt"', "go together"),
        ('[floors.ground]\nimage = "plan.pdf"', "PNG, JPEG"),
    ],
)
def test_a_mistake_in_the_maps_tables_is_named(table, advice):
    with pytest.raises(ChirpfixError, match=advice):
        parse_site(table)
