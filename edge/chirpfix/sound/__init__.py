"""From samples to timed pings. Pure: arrays in, frozen dataclasses out."""
