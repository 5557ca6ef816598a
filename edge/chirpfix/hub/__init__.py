"""The hub service: arrivals in, fixes out."""
