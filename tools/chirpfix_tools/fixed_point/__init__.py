"""What the integer path costs, and test vectors for a port of it."""
