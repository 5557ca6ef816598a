"""The checks of `chirpfix doctor`."""
