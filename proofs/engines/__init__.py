"""The programs that answer a question about a netlist."""
