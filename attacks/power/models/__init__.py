"""What a circuit is expected to leak, for each guess of a subkey."""
