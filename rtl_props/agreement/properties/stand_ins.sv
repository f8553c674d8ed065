// Stand-ins for AES and the ring's multiplier: any function of the arguments, after any delay.
//
// proofs/agreement finds each instance of unknown_function by its name, and makes `result` one
// and the same function of `arguments_q` in the RTL and in the model.
module unknown_function (
    input  logic         clk_i,
    input  logic         rst_i,
    input  logic         start_i,
    input  logic [255:0] arguments_i,
    output logic         valid_o,
    output logic [127:0] result_o
);
  (* anyseq, keep *) logic [127:0] result;
  (* anyseq, keep *) logic finish;
  (* anyseq *) logic [127:0] work_in_progress;
  (* keep *) logic [255:0] arguments_q;
  logic called_q;

  assign valid_o  = called_q && finish;
  assign result_o = valid_o ? result : work_in_progress;

  always_ff @(posedge clk_i) begin
    called_q <= !rst_i && (called_q || start_i);
    if (start_i) arguments_q <= arguments_i;
  end
endmodule

module aes (
    input logic clk_i, rst_i, start_i,
    input logic [127:0] key_i, block_i,
    output logic valid_o,
    output logic [127:0] block_o
);
  unknown_function unknown_aes (.*, .arguments_i({key_i, block_i}), .result_o(block_o));
endmodule

module circulant_multiplier (
    input logic clk_i, rst_i, start_i,
    input logic [127:0] x_i, y_i,
    output logic valid_o,
    output logic [127:0] product_o
);
  unknown_function unknown_multiply (.*, .arguments_i({x_i, y_i}), .result_o(product_o));
endmodule
