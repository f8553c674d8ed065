"""Key recovery from Hamming weights and from bits that may have flipped."""
