"""The detector that follows secrets bit by bit, with captures/firmware/tracking."""
