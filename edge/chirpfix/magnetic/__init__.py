"""The room, from the magnetic field along a few seconds of walking."""
