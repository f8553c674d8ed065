// AES-GCM on one memory line of BLOCKS blocks, without associated data.
//
// One request at a time, sampled at its handshake; the response holds until it is taken.
// rsp_tag_o is the tag of the ciphertext in both directions: the user compares it. Byte 0 is in the
// top bits. While rsp_valid_o is low, rsp_data_o shows plaintext that is being worked on.
module gcm_line #(
    parameter int BLOCKS = 4,
    parameter int ROUNDS_PER_CYCLE = 2,
    parameter bit SBOX_TABLE = 1,
    parameter int DIGIT = 32
) (
    input logic clk_i,
    input logic rst_i,

    input  logic         key_valid_i,
    output logic         key_ready_o,
    input  logic [127:0] key_i,

    input  logic                  req_valid_i,
    output logic                  req_ready_o,
    input  logic                  req_decrypt_i,
    input  logic [          95:0] req_iv_i,
    input  logic [128*BLOCKS-1:0] req_data_i,

    output logic                  rsp_valid_o,
    input  logic                  rsp_ready_i,
    output logic [128*BLOCKS-1:0] rsp_data_o,
    output logic [         127:0] rsp_tag_o
);
  localparam int LengthBits = $clog2(16 * BLOCKS + 1);

  // Blocks leave at the top and come back at the bottom.
  logic [128*BLOCKS-1:0] line_q;
  logic [127:0] block;
  logic block_valid, unused_in_ready;

  gcm #(
      .ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE),
      .SBOX_TABLE(SBOX_TABLE),
      .DIGIT(DIGIT),
      .LENGTH_BITS(LengthBits)
  ) u_gcm (
      .clk_i,
      .rst_i,
      .key_valid_i,
      .key_ready_o,
      .key_i,
      .start_valid_i     (req_valid_i),
      .start_ready_o     (req_ready_o),
      .start_decrypt_i   (req_decrypt_i),
      .start_iv_i        (req_iv_i),
      .start_aad_bytes_i (LengthBits'(0)),
      .start_text_bytes_i(LengthBits'(16 * BLOCKS)),
      .in_valid_i        (1'b1),
      .in_ready_o        (unused_in_ready),
      .in_data_i         (line_q[128*BLOCKS-1-:128]),
      .out_valid_o       (block_valid),
      .out_ready_i       (1'b1),
      .out_data_o        (block),
      .tag_valid_o       (rsp_valid_o),
      .tag_ready_i       (rsp_ready_i),
      .tag_o             (rsp_tag_o)
  );

  assign rsp_data_o = line_q;

  always_ff @(posedge clk_i) begin : rotate_line
    if (req_valid_i && req_ready_o) line_q <= req_data_i;
    else if (block_valid) line_q <= (128 * BLOCKS)'({line_q, block});
  end
endmodule
