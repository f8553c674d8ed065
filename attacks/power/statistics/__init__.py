"""Streaming statistics of traces, and the compiled loops under them."""
