// Stands in for the signer: any text and tag after any delay, the text no later than the tag.
`define WORD_BITS 128

module code_signer (
    input  logic clk_i, rst_i, key_valid_i, pmac_i, encrypted_i, double_i, req_valid_i, rsp_ready_i,
    output logic key_ready_o, req_ready_o, rsp_text_valid_o, rsp_valid_o,
    input  logic [383:0] keys_i,
    input  logic [31:0] req_addr_i,
    input  logic [4*`WORD_BITS-1:0] req_data_i,
    output logic [4*`WORD_BITS-1:0] rsp_text_o,
    output logic [`WORD_BITS-1:0] rsp_tag_o
);
  (* anyseq *) logic hurry;
  (* hierconn *) logic \u_any.busy ;
  (* hierconn *) logic [5*`WORD_BITS-1:0] \u_any.answer_q ;
  logic [4*`WORD_BITS-1:0] late_text;
  logic shown_q;

  any_unit #(32 + 4 * `WORD_BITS, 5 * `WORD_BITS) u_any (
      .*, .request_i({req_addr_i, req_data_i}), .answer_o({late_text, rsp_tag_o}));

  assign rsp_text_valid_o = \u_any.busy && (hurry || shown_q || rsp_valid_o);
  assign rsp_text_o = rsp_text_valid_o ? \u_any.answer_q >> `WORD_BITS : late_text;
  always_ff @(posedge clk_i) shown_q <= !rst_i && rsp_text_valid_o;
endmodule
