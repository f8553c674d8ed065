"""From what an emulated implementation shows to its cipher's wires, and on to a key."""
