"""The world as data: leak files, real or simulated."""
