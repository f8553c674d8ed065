// Multiplication in GF(2^128) as in SP 800-38D, 6.3, taking DIGIT bits of x_i a cycle.
//
// start_i samples x_i and y_i, and abandons any product in progress. valid_o rises
// 1 + 128 / DIGIT cycles later and holds, with product_o, until the next start_i.
// The top bit of a block is its constant term, so the standard's vectors read as plain hex.
module ghash_multiplier #(
    parameter int DIGIT = 32  // a power of two up to 128
) (
    input  logic         clk_i,
    input  logic         rst_i,
    input  logic         start_i,
    input  logic [127:0] x_i,
    input  logic [127:0] y_i,
    output logic         valid_o,
    output logic [127:0] product_o
);
  if (DIGIT < 1 || 128 % DIGIT != 0) begin : gen_bad_parameter
    DIGIT_must_divide_128 u_error ();
  end

  localparam int Steps = 128 / DIGIT;
  localparam int StepBits = $clog2(Steps + 2);
  localparam logic [StepBits-1:0] Done = StepBits'(Steps), Idle = '1;
  localparam logic [127:0] Reduction = {8'he1, 120'b0};

  logic [StepBits-1:0] step_q;
  logic [127:0] x_q, v_d, v_q, z_d, z_q;
  logic busy;

  // Terms are summed in threes, which fill a 6-input LUT and keep the chain of XORs short.
  function automatic logic [255:0] advance(input logic [127:0] x, v, z);
    logic [127:0] terms;
    terms = '0;
    for (int i = 0; i < DIGIT; i++) begin
      terms = terms ^ (v & {128{x[127-i]}});
      v = (v >> 1) ^ (Reduction & {128{v[0]}});
      if (i % 3 == 2 || i == DIGIT - 1) begin
        z = z ^ terms;
        terms = '0;
      end
    end
    advance = {v, z};
  endfunction

  assign {v_d, z_d} = advance(x_q, v_q, z_q);
  assign busy = step_q < Done;
  assign valid_o = step_q == Done;
  assign product_o = z_q;

  always_ff @(posedge clk_i) begin : count_steps
    if (rst_i) step_q <= Idle;
    else if (start_i) step_q <= '0;
    else if (busy) step_q <= step_q + 1'b1;
  end

  always_ff @(posedge clk_i) begin : accumulate
    if (start_i) begin
      x_q <= x_i;
      v_q <= y_i;
      z_q <= '0;
    end else if (busy) begin
      x_q <= x_q << DIGIT;
      v_q <= v_d;
      z_q <= z_d;
    end
  end
endmodule
