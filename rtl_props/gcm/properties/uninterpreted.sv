// Stand-ins for AES and the multiplier: any function of the arguments, after any delay.
//
// The solver picks each result, so a property that uses one must check `arguments_q`.
// While valid_o is low the output is arbitrary, as a real core's shows its work in progress.
module uninterpreted (
    input  logic         clk_i,
    input  logic         rst_i,
    input  logic         start_i,
    input  logic [255:0] arguments_i,
    output logic         valid_o,
    output logic [127:0] result_o
);
  (* anyseq *) logic [127:0] any_value;
  (* anyseq *) logic finish;

  logic [255:0] arguments_q;
  logic [127:0] result_q;
  logic called_q;

  assign result_o = valid_o ? result_q : any_value;

  always_ff @(posedge clk_i) begin
    called_q <= !rst_i && (called_q || start_i);
    valid_o  <= !rst_i && !start_i && called_q && (valid_o || finish);
    if (start_i) arguments_q <= arguments_i;
    if (!valid_o) result_q <= any_value;
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner.
  always_comb assume (finish && any_value < 4);
`endif
endmodule

module aes #(
    parameter int ROUNDS_PER_CYCLE = 1,
    parameter bit SBOX_TABLE = 1
) (
    input  logic         clk_i,
    input  logic         rst_i,
    input  logic         start_i,
    input  logic [127:0] key_i,
    input  logic [127:0] block_i,
    output logic         valid_o,
    output logic [127:0] block_o
);
  uninterpreted u_call (.*, .arguments_i({key_i, block_i}), .result_o(block_o));
endmodule

module ghash_multiplier #(
    parameter int DIGIT = 32
) (
    input  logic         clk_i,
    input  logic         rst_i,
    input  logic         start_i,
    input  logic [127:0] x_i,
    input  logic [127:0] y_i,
    output logic         valid_o,
    output logic [127:0] product_o
);
  uninterpreted u_call (.*, .arguments_i({x_i, y_i}), .result_o(product_o));
endmodule
