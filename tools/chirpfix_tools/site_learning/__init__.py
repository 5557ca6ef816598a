"""Learning a line-of-sight model for one site, from labels that its own solver makes."""
