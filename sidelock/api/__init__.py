"""One function for each command; the package root exports them."""
