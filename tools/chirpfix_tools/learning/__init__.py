"""Training, comparing and exporting line-of-sight classifiers."""
