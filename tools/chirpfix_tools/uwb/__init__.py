"""Reading UWB impulse responses, and training and comparing their classifiers."""
