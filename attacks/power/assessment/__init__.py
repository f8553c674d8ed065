"""The parts of `tvla`: its tests, and the checks that a verdict must pass."""
