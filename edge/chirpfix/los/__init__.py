"""Whether a path was line-of-sight: features, the classifier and evidence."""
