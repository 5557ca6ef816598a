"""The matched filter, first path and nine features in whole numbers. See docs/fixed-point.md.

Constructors prepare tables in floating point, as a host would for a microcontroller. Nothing else uses a float.
"""

from chirpfix.sound.integer.arithmetic import IntegerArithmetic, to_q15

__all__ = ["IntegerArithmetic", "to_q15"]
