"""Whatever is in a file or on a serial line gives a result or a one-line message."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chirpfix.connection import Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.live_messages import SharedSite
from chirpfix.site import load_site
from chirpfix.solver.area import AreaSolver
from chirpfix.uwb.lines import LineDecoder
from chirpfix_tools.demo.office import demo_scene
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.recordings import Recording, write_sound
from chirpfix_tools.tables import read_stream
from fuzzing import EFFORTS, damaged

pytestmark = pytest.mark.parametrize("examples", EFFORTS)
TABLES = [b"t,name,x\n1.5,door,2\n,,\n3,desk,\n", b'Title\r\n"t";"name";"x"\r\n1,5;"a;b";2\r\n', b"t name x\n1 a 2\n"]
UWB_LINE = b"745,1024," + b",".join(b"%d" % (100 + k % 7) for k in range(1016)) + b"\r\n"


def test_a_damaged_site_file_is_refused_or_can_be_shared_and_solved(tmp_path, examples):
    @settings(max_examples=examples)
    @given(damaged(site_text(demo_scene(2, 0).site).encode()))
    def check(content):
        (tmp_path / "site.toml").write_bytes(content)
        try:
            site = load_site(tmp_path / "site.toml")
        except ChirpfixError as error:
            assert str(error).startswith(str(tmp_path))
        else:
            for area in SharedSite.of(site).site.area_names():
                assert AreaSolver(site, area).status().area == area

    check()


def test_a_damaged_connection_file_never_shows_its_password(tmp_path, examples):
    @settings(max_examples=examples)
    @given(damaged(Connection(site="lab", broker="mqtts://hub:8883", user="u", password="s3cret").to_toml().encode()))
    def check(content):
        (tmp_path / "door.toml").write_bytes(content)
        try:
            assert 0 < load_connection(tmp_path / "door.toml").address.port < 65_536
        except ChirpfixError as error:
            assert "s3cret" not in str(error)

    check()


def test_a_damaged_table_is_refused_or_has_a_finite_or_empty_cell_in_every_row(examples):
    @settings(max_examples=examples)
    @given(damaged(*TABLES))
    def check(content):
        with suppress(ChirpfixError):
            table = read_stream(io.BytesIO(content), "table", ["t", "name", "x"])
            numbers = table.numbers(["t", "x"])
            assert numbers.shape == (len(table), 2) and not np.isinf(numbers).any()
            assert len(table.texts("name")) == len(table)

    check()


def test_a_damaged_serial_line_never_spoils_the_next_however_the_bytes_come(examples):
    @settings(max_examples=examples)
    @given(damaged(UWB_LINE), st.integers(1, 6000))
    def check(content, portion):
        decoder, sent = LineDecoder(), content + b"\n" + UWB_LINE
        found = [row for at in range(0, len(sent), portion) for row in decoder.add(sent[at : at + portion])]
        assert all(row.possible()[0] for row in found)
        assert repr(found[-1]) == repr(LineDecoder().add(UWB_LINE)[0])

    check()


def test_a_damaged_sound_header_is_refused_or_gives_no_more_than_the_file_holds(tmp_path, examples):
    write_sound(path := tmp_path / "sound.wav", np.zeros(20), 48_000)

    @settings(max_examples=examples)
    @given(damaged(path.read_bytes()))
    def check(content):
        path.write_bytes(content)
        with suppress(ChirpfixError):
            assert sum(block.size for block in Recording.open(path).blocks(2.4)) <= 8 * len(content)

    check()
