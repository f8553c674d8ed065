"""What memory protection costs an in-order processor, on a trace of its addresses."""
