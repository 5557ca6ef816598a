"""Input past each stated limit is refused by a process whose memory and CPU time are capped."""

import gzip
import subprocess
import sys
import textwrap

import pytest

from chirpfix.link import INBOX_BYTES, LARGEST_SITE_BYTES

CAPPED = """
import resource, sys
from pathlib import Path
from chirpfix.errors import ChirpfixError
{imports}
in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + ({mib} << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
given = sys.argv[1]
try:
{code}
except ChirpfixError as error:
    print(error)
"""
SITE = "from chirpfix.site import load_site", "load_site(given)"
TABLE = "from chirpfix_tools.tables import read_table", "read_table(Path(given), ['t'])"
CONNECTION = "from chirpfix.connection import load_connection", "load_connection(Path(given))"
MODEL = "from chirpfix.los.classifier import LosClassifier", "LosClassifier.load(Path(given))"
STORED = "from chirpfix.stored import load", "load(Path(given), 'ble', 1, dict)"
LINK = "from chirpfix.link import Link; from chirpfix.connection import Connection"


def capped(imports, code, given, mib):
    script = CAPPED.format(imports=imports, code=textwrap.indent(textwrap.dedent(code), "    "), mib=mib)
    done = subprocess.run([sys.executable, "-c", script, given], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize(
    ("reader", "mib", "message"),
    [
        (SITE, 20, "4 MiB"),
        (TABLE, 300, "256 MiB"),
        (CONNECTION, 20, "not a valid"),
        (MODEL, 50, "32 MiB"),
        (STORED, 80, "damaged"),
    ],
    ids=["site", "table", "connection", "onnx", "json model"],
)
def test_a_file_of_four_gigabytes_is_refused(tmp_path, reader, mib, message):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(4 << 30)
    assert message in capped(*reader, tmp_path / "huge", mib)


@pytest.mark.parametrize(
    ("reader", "content", "mib", "message"),
    [
        (SITE, lambda: b"bounds = " + b"[" * 1_000_000, 20, "not valid TOML"),
        (SITE, lambda: b"".join(b"[anchors.a%d]\n" % n for n in range(20_000)), 60, "over 32"),
        (SITE, lambda: b"a" + b".a" * 50_000 + b" = 1", 20, "nested too deeply"),
        (SITE, lambda: b"".join(b'[anchors.a%d]\narea="r%d"\n' % (n, n) for n in range(40_000)), 200, "500 areas"),
        (TABLE, lambda: b"t\n" * 11_000_000, 300, "5,000,000 rows"),
        (TABLE, lambda: b"t" + b",x" * 10_000 + b"\n" + b"1\n" * 10_000, 300, "64,000,000 cells"),
    ],
    ids=["nesting", "anchors in an area", "dotted key", "areas", "rows", "cells"],
)
def test_a_file_of_too_many_parts_is_refused(tmp_path, reader, content, mib, message):
    (tmp_path / "given").write_bytes(content())
    assert message in capped(*reader, tmp_path / "given", mib)


def test_an_archive_that_unpacks_to_four_gigabytes_is_refused(tmp_path):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"1" * (4 << 20)) * 1024)
    assert "256 MiB" in capped(*TABLE, tmp_path / "table.csv.gz", 600)


def test_a_serial_line_that_never_ends_takes_no_memory():
    code = """
    decoder = LineDecoder()
    for _ in range(5000):
        decoder.add(b"1," * 20_000)
    decoder.add(b"\\n")
    print(decoder.dropped)
    """
    assert capped("from chirpfix.uwb.lines import LineDecoder", code, "", 10) == "1\n"


def test_oversized_flooding_and_unread_messages_are_counted_and_the_next_good_one_comes(mosquitto):
    code = f"""
    with Link(Connection(site="lab", broker=given), clock=lambda: 0) as link:
        link.require_connection()
        heard = []
        link.subscribe("lab/small/+", bytes, heard.append)
        link.subscribe("lab/large", bytes, heard.append, largest_bytes={LARGEST_SITE_BYTES})
        bursts = [("small/a", bytes(1 << 20), 20), ("small/b", b"1", 5000), ("large", bytes(4 << 20), 100)]
        for topic, payload, times in bursts:
            for sent in range(times):
                link.publish("lab/" + topic, payload)
                if len(payload) > 1 or not sent % 500:
                    link.settle()
        link.publish("lab/small/c", b"good")
        link.settle()
        link.deliver()
        drops = link.drops()
        print(drops["oversized"], drops["flooding"], sum(len(got.message) for got in heard), heard[-1].topic)
    """
    oversized, flooding, kept_bytes, last = capped(LINK, code, mosquitto.url, 250).split()
    assert (oversized, flooding, last) == ("20", "4800", "lab/small/c") and int(kept_bytes) <= INBOX_BYTES
