// A MAC unit that answers anything, for the properties that need no cryptography.
module arbitrary_mac #(
    parameter int BITS       = 256,
    parameter bit REGISTERED = 1'b1
) (
    input  logic            clk_i,
    input  logic            accept_i,
    output logic [BITS-1:0] answer_o
);
  (* anyseq *) logic [BITS-1:0] any_answer;
  logic [BITS-1:0] answer_q;

  always_ff @(posedge clk_i) if (accept_i) answer_q <= any_answer;
  assign answer_o = REGISTERED ? answer_q : any_answer;
endmodule
