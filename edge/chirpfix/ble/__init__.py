"""Position from Bluetooth signal strengths: a survey, the radio map fitted to it, and a tracker."""
