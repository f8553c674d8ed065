"""Following secrets through machine code, bit by bit, beside the emulator that runs it."""
