"""The anchor service: a microphone in, arrivals out."""
