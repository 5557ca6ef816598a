"""`writer.py SITE_FILE [ROOM_BYTES]`: saves what the hub saves, for ever, or before, on and after a full disk."""

import random
import resource
import sys
from pathlib import Path

from chirpfix.connection import Connection
from chirpfix.errors import ChirpfixError
from chirpfix.events import TagEvent
from chirpfix.history import Entry, HistoryWriter, Run, history_path
from chirpfix.hub.models import Models
from chirpfix.hub.site_file import SiteFile
from chirpfix.link import Link
from chirpfix.live_messages import SharedSite
from chirpfix.site.outputs import History
from chirpfix.site_model import SiteModel

path = Path(sys.argv[1])
site_file, history = SiteFile(path, "lab"), HistoryWriter(history_path(path))
models = Models(Link(Connection(site="lab")), path)  # the link is never opened
run = Run(layout=SharedSite.of(site_file.site), features_version=1)
entries = [Entry(run, 1, 1, TagEvent(tag="t" * 1000, event="found", unix_time_s=1))] * 50
jobs = [
    lambda: site_file.save('name = "lab"\n[anchors.door]\n' + f"# {random.random()}\n" * 5000 + "# end\n"),
    lambda: models._change_to(SiteModel(onnx=random.randbytes(200_000), band_hz=site_file.site.signal.band_hz)),
    lambda: history.write(entries, History(), 1),
]


def write_all():
    for job in jobs:
        job()
    print("written", flush=True)


write_all()
while len(sys.argv) == 2:
    write_all()
# A limit on the size of files fails writes in the kernel as a full disk does, and needs no privilege.
usual = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), usual[1]))
for job in jobs:
    try:
        job()
    except ChirpfixError as error:
        print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, usual)
write_all()
