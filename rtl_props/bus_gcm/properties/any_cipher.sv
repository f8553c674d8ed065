// Stands in for the cipher: any text and tag, after any delay.
`define WORD_BITS 128

module gcm_message #(
    parameter  int BLOCKS   = 4,
    localparam int Word     = `WORD_BITS,
    localparam int LineBits = Word * BLOCKS
) (
    input  logic clk_i, rst_i, key_valid_i, req_valid_i, req_decrypt_i, rsp_ready_i,
    output logic key_ready_o, req_ready_o, rsp_valid_o,
    input  logic [127:0] key_i,
    input  logic [95:0] req_iv_i,
    input  logic [Word-1:0] req_aad_i,
    input  logic [LineBits-1:0] req_data_i,
    output logic [LineBits-1:0] rsp_data_o,
    output logic [Word-1:0] rsp_tag_o
);
  any_unit #(97 + Word + LineBits, LineBits + Word) u_any (
      .*, .request_i({req_decrypt_i, req_iv_i, req_aad_i, req_data_i}), .answer_o({rsp_data_o, rsp_tag_o}));
endmodule
