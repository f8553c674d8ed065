// AES-GCM on one bus message: a block of associated data, and BLOCKS blocks of text.
//
// One request at a time, sampled at its handshake; the response holds until it is taken.
// rsp_tag_o is the tag of the ciphertext in both directions: the user compares it. Byte 0 is in the
// top bits. While rsp_valid_o is low, rsp_data_o shows plaintext that is being worked on.
module gcm_message #(
    parameter int BLOCKS = 4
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
    input  logic [         127:0] req_aad_i,
    input  logic [128*BLOCKS-1:0] req_data_i,

    output logic                  rsp_valid_o,
    input  logic                  rsp_ready_i,
    output logic [128*BLOCKS-1:0] rsp_data_o,
    output logic [         127:0] rsp_tag_o
);
  localparam int LengthBits = $clog2(16 * BLOCKS + 1);
  localparam int QueueBits = 128 * (BLOCKS + 1);

  // Blocks leave at the top, the associated data first, and their results come in at the bottom.
  logic [QueueBits-1:0] queue_q;
  logic [127:0] result;
  logic block_taken, unused_out_valid;

  gcm #(
      .LENGTH_BITS(LengthBits)
  ) u_gcm (
      .*,
      .start_valid_i     (req_valid_i),
      .start_ready_o     (req_ready_o),
      .start_decrypt_i   (req_decrypt_i),
      .start_iv_i        (req_iv_i),
      .start_aad_bytes_i (LengthBits'(16)),
      .start_text_bytes_i(LengthBits'(16 * BLOCKS)),
      .in_valid_i        (1'b1),
      .in_ready_o        (block_taken),
      .in_data_i         (queue_q[QueueBits-1-:128]),
      .out_valid_o       (unused_out_valid),
      .out_ready_i       (1'b1),
      .out_data_o        (result),
      .tag_valid_o       (rsp_valid_o),
      .tag_ready_i       (rsp_ready_i),
      .tag_o             (rsp_tag_o)
  );

  assign rsp_data_o = queue_q[128*BLOCKS-1:0];

  always_ff @(posedge clk_i) begin : rotate
    if (req_valid_i && req_ready_o) queue_q <= {req_aad_i, req_data_i};
    else if (block_taken) queue_q <= {rsp_data_o, result};
  end
endmodule
