"""Building firmware, running it in an emulator, and naming what it touched."""
