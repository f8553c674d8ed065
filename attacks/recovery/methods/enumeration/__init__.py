"""Trying keys by the million, in compiled bit-sliced code."""
