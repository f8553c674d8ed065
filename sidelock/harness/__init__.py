"""Jobs, workers, run records and errors, shared by every command."""
