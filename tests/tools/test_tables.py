import gzip

import numpy as np
import pytest

from chirpfix.errors import ChirpfixError
from chirpfix_tools import tables

KNOWN = ["t", "station", "rssi"]


def read(tmp_path, text, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return tables.read_table(path, KNOWN)


@pytest.mark.parametrize(
    "text",
    [
        "t,station,rssi\n0.5,door,-70\n1.25,hall,\n",
        "\ufeffT ; Station ; RSSI\r\n0,5;door;-70\r\n\r\n1,25;hall\r\n",
        "Walk on Monday, station 3\n\nt\tstation\trssi\n0.5\tdoor\t\u221270\t\t\n1.25\thall\tN/A",
        '"rssi","t","station"\r"-70","0,5","door"\r"","1,25","hall"\r',
        "t   station rssi\n5E-1 door    -70\n 1.25 hall\n",
        "t|station|rssi\n0.5|door|-70\nt|station|rssi\n1.25|hall|\n||\n",
    ],
)
def test_every_way_of_saving_a_table_gives_the_same_values(tmp_path, text):
    table = read(tmp_path, text)
    np.testing.assert_array_equal(table.numbers(["t", "rssi"]), [[0.5, -70], [1.25, np.nan]])
    assert table.texts("station") == ["door", "hall"]
    assert table.rows.tolist() == [0, 1]


def test_a_row_of_empty_cells_keeps_its_index_and_a_blank_line_has_none(tmp_path):
    table = read(tmp_path, gzip.compress(b"t,rssi\n1,2\n,\n\n3,4\n"), "table.csv.gz")
    assert (table.rows.tolist(), table.lines.tolist()) == ([0, 2], [2, 5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,rssi\n1,2\n\n2,-70 dBm\n", 'line 4: "-70 dBm" in column "rssi" is not a number'),
        ("t,rssi\n1,inf\n", "not a finite number"),
        ("t,rssi\n1,5,-70\n", "line 2.*has 3 cells"),
        ('t,rssi\n"1,234",-70\n', "thousands separator"),
        ("t;rssi\n1,5;1.234\n", "thousands separator"),
        ("t,level\n1,2\n", 'no column "rssi".*t, level'),
        ("t,rssi,rssi\n1,2,3\n", "2 columns are named"),
        ('t,rssi\n1,"2\n3,4\n', "quotation marks"),
        ("t,rssi\n", "no rows"),
        ("\n", "empty"),
        ("t,rssi\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ChirpfixError, match=message):
        read(tmp_path, text).numbers(["t", "rssi"])


def test_the_size_limit_applies_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 1000)
    with pytest.raises(ChirpfixError, match="over the limit"):
        read(tmp_path, gzip.compress(b"t,rssi\n" + b"1,2\n" * 1000), "table.csv.gz")


def test_a_cut_off_archive_is_refused(tmp_path):
    with pytest.raises(ChirpfixError, match="whole"):
        read(tmp_path, gzip.compress(b"t,rssi\n1,2\n")[:-6], "table.csv.gz")
