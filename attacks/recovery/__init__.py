"""The key search: evidence in, a verdict out. Power analysis and the audit use it too."""
