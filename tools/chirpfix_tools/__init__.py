"""The `chirpfix` command, and what a person runs at a desk."""

import chirpfix  # noqa: F401  (sets the environment before numpy or onnxruntime loads)
