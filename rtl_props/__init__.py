"""SystemVerilog designs, each with its properties beside it."""
