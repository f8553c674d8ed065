"""What protection costs: models of cycles, traffic, area and energy."""
