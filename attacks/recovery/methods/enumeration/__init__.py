"""Trying keys by the million, in compiled bit-sliced code.

Each lane of a vector holds one key (Biham, FSE 1997). The observations become a straight-line
program that kills lanes, cheapest check first, and stops once all are dead. A key that fits must
always survive; a survivor need not fit, since the checker comes after.
"""
