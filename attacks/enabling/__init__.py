"""The search for enabling sets: the least wires whose leak gives away the key."""
