"""Centimetre indoor positioning from sound: the anchor, the hub and all inference."""

import os

__version__ = "0.1.0"  # here, since `importlib.metadata` would cost an anchor a megabyte

# onnxruntime reports to Microsoft unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The matrices here are small, so BLAS threads only burn the other cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
