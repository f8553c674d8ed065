"""Guessing key bits table by table, and filtering on the tables that lie between.

Key bits are guessed for the outermost tables of a window. That reveals some pins of the inner ones,
and a guess is dropped if those match no row: a meet in the middle, table by table. Only guesses
that cannot fit are dropped, so what is left holds every solution that a solver would find.
"""
