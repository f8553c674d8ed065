"""The forgery search. It knows no scheme and no attack by name."""
