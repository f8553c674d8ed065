"""The flow of secrets through any RTL: where they can go by wiring, and whether they do."""
