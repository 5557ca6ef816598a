"""`timed_anchor.py BROKER SITE FILE.wav START_S`: the anchor service, hearing the part of a file that is due now.

START_S is the machine's monotonic time at the file's first sample, so a restarted anchor rejoins the same scene.
"""

import sys
import time
from pathlib import Path

import soundfile

from chirpfix.anchor.audio import Block
from chirpfix.anchor.service import AnchorService
from chirpfix.connection import Connection
from chirpfix.link import Link
from chirpfix.los.classifier import LosClassifier
from chirpfix.running import serve

broker, site, name, start_s = sys.argv[1], sys.argv[2], Path(sys.argv[3]).stem, float(sys.argv[4])


class Microphone:
    problem = None

    def __init__(self):
        self._file = soundfile.SoundFile(sys.argv[3])
        self._file.seek(max(0, round((time.monotonic() - start_s) * self._file.samplerate)))

    def read(self):
        samples, rate = self._file.read(960, "float32", always_2d=True, fill_value=0), self._file.samplerate
        time.sleep(max(0, start_s + self._file.tell() / rate - time.monotonic()))
        return Block(samples, rate)


connection, classifier = Connection(site=site, name=name, broker=broker), LosClassifier.load()
with Link(connection, connection.topics.anchor(name, "online")) as link:
    serve(AnchorService(name, link, Microphone(), classifier))
