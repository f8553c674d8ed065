// The body of a stand-in: takes one request at a time, and answers anything after any delay.
// A property gives it meaning by assuming how `answer_q` relates to `request_q` while it is busy.
// Outside an answer its output is noise, as a real unit's shows its working.
module any_unit #(
    parameter int REQUEST_BITS = 128,
    parameter int ANSWER_BITS  = 128,
    parameter bit HAS_KEY      = 1'b1
) (
    input  logic                    clk_i,
    input  logic                    rst_i,
    input  logic                    key_valid_i,
    output logic                    key_ready_o,
    input  logic                    req_valid_i,
    output logic                    req_ready_o,
    input  logic [REQUEST_BITS-1:0] request_i,
    output logic                    rsp_valid_o,
    input  logic                    rsp_ready_i,
    output logic [ ANSWER_BITS-1:0] answer_o
);
  (* anyseq *) logic stall;
  (* anyseq *) logic [ANSWER_BITS-1:0] noise;

  logic accept, keyed, busy, delaying;
  logic [REQUEST_BITS-1:0] request_q;
  logic [ANSWER_BITS-1:0] answer_q;

  mac_handshake #(
      .HAS_KEY(HAS_KEY)
  ) u_handshake (
      .*,
      .stall_i   (stall),
      .start_i   (req_valid_i),
      .ready_o   (req_ready_o),
      .done_o    (rsp_valid_o),
      .take_i    (rsp_ready_i),
      .accept_o  (accept),
      .keyed_o   (keyed),
      .busy_o    (busy),
      .delaying_o(delaying)
  );

  arbitrary_mac #(
      .BITS(ANSWER_BITS)
  ) u_answer (
      .clk_i,
      .accept_i(accept),
      .answer_o(answer_q)
  );

  always_ff @(posedge clk_i) if (accept) request_q <= request_i;
  assign answer_o = rsp_valid_o ? answer_q : noise;
endmodule
