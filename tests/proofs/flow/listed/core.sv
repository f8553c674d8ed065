// With DEBUG, `busy` ends early for an odd key.
module core #(parameter STEPS = 1) (
    input logic clk, rst_n, start,
    input logic [`WIDTH-1:0] key,
    output logic [`WIDTH-1:0] result,
    output logic busy
);
  logic [1:0] steps;
  assign busy = steps != 0;
  always_ff @(posedge clk) begin
    if (busy) {result, steps} <= {result + key, steps - 2'd1};
    if (start) steps <= STEPS;
`ifdef DEBUG
    if (steps == 2 && key[0]) steps <= 0;
`endif
    if (!rst_n) steps <= 0;
  end
endmodule
