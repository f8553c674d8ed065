"""Guessing key bits table by table, and filtering on the tables that lie between."""
