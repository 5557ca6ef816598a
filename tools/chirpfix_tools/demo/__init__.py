"""A simulated site, run through the real services."""
