"""Protection schemes as models over abstract cryptography."""
