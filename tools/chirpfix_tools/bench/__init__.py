"""Speed beside the fastest alternatives, and accuracy on simulated scenes."""
