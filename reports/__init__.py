"""Run records rendered for people."""
