"""Capturing power traces from a ChipWhisperer bench, or from a simulated one."""
