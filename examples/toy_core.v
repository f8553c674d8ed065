// A toy 16-bit cipher, four rounds at one a cycle. docs/netlists.md has a manifest that drives it.
module toy_core (
    input             clk,
    input             reset_n,
    input             start,
    input      [15:0] key,
    input      [15:0] block,
    output reg [15:0] state,
    output            done
);
  localparam [63:0] SBOX = 64'h2174_8fe3_da09_b65c;  // PRESENT's, entry 0 lowest

  reg  [ 2:0] rounds_left;
  wire [15:0] keyed = state ^ key;
  wire [15:0] substituted = {
    SBOX[4*keyed[15:12]+:4], SBOX[4*keyed[11:8]+:4], SBOX[4*keyed[7:4]+:4], SBOX[4*keyed[3:0]+:4]
  };
  assign done = rounds_left == 0;

  always @(posedge clk)
    if (!reset_n) rounds_left <= 0;
    else if (start) {rounds_left, state} <= {3'd4, block};
    else if (!done) {rounds_left, state} <= {rounds_left - 3'd1, substituted[13:0], substituted[15:14]};
endmodule
