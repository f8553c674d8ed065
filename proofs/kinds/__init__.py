"""The kinds of proof. Each builds its model, checks that it means something, and reads it."""
