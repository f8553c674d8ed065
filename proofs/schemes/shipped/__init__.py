"""The schemes that come with sidelock, and what they share."""
