"""The inputs that the manual uses. `sidelock examples` copies them out."""
