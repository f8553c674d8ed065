"""Finding the wires of a cipher in what an observer sees, from runs on keys that we choose."""
