"""From sources to a flat netlist that the solver will model faithfully."""
