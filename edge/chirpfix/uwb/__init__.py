"""Line-of-sight or not, from a DW1000's impulse response."""
