// Counts to 9 and wraps. Each define adds the statements of one property in wrapping.toml.
module wrapping #(
    parameter int LAST = 9
) (
    input logic clk,
    input logic step
);
  logic [4:0] count = 0;
  always_ff @(posedge clk) if (step) count <= count == LAST ? 0 : count + 1;

`ifdef IN_RANGE
  always_comb in_range : assert (count <= LAST);
  always_comb reaches_two : cover (count == 2);
`endif
`ifdef NOT_INDUCTIVE
  always_comb never_twenty : assert (count != 20);
`ifdef SIDELOCK_INDUCTION
  always_comb wrong_helper : assert (count != 5);
`endif
`endif
`ifdef WRONG
  always_comb below_three : assert (count < 3);
`endif
`ifdef DEAD_END
  // Can be met for the first cycles, and makes the false assertion inductive.
  always_comb assume (step && count < 4);
  always_comb assert (count < 6);
`endif
`ifdef NEVER_COVERED
  always_comb assert (count <= LAST);
  always_comb constant_false : cover (LAST < 0);
`endif
`ifdef UNDRIVEN
  logic forgotten;
  always_comb assume (forgotten == step);
  always_comb assert (count <= LAST);
`endif
endmodule
