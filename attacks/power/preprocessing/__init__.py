"""What is done to traces and texts before any statistic sees them."""
