"""The TOML file that says what to prove: its tables, and reading it."""
