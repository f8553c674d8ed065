// AES-128-GCM (NIST SP 800-38D) with 96-bit IVs, on whole bytes, one message at a time.
//
// A message is a handshake on start_*, its associated data and then its text on in_* (each from a
// new block), and its tag on tag_*. A text block leaves on out_* in the cycle in which it enters.
// Byte 0 is in the top bits; bytes past the end of a partial block are ignored and come out as zero.
// Decryption releases text before the tag exists: the user holds it back and compares the tag.
module gcm #(
    parameter int ROUNDS_PER_CYCLE = 2,
    parameter bit SBOX_TABLE = 1,
    parameter int DIGIT = 32,
    parameter int LENGTH_BITS = 32  // 5 to 35, which keeps the block counter from wrapping
) (
    input logic clk_i,
    input logic rst_i,

    input  logic         key_valid_i,
    output logic         key_ready_o,
    input  logic [127:0] key_i,

    input  logic                   start_valid_i,
    output logic                   start_ready_o,
    input  logic                   start_decrypt_i,
    input  logic [           95:0] start_iv_i,
    input  logic [LENGTH_BITS-1:0] start_aad_bytes_i,
    input  logic [LENGTH_BITS-1:0] start_text_bytes_i,

    input  logic         in_valid_i,
    output logic         in_ready_o,
    input  logic [127:0] in_data_i,

    output logic         out_valid_o,
    input  logic         out_ready_i,
    output logic [127:0] out_data_o,

    output logic         tag_valid_o,
    input  logic         tag_ready_i,
    output logic [127:0] tag_o
);
  if (LENGTH_BITS < 5 || LENGTH_BITS > 35) begin : gen_bad_parameter
    LENGTH_BITS_must_be_5_to_35 u_error ();
  end

  localparam logic [2:0] NoKey = 3'd0, HashKey = 3'd1, Idle = 3'd2;
  localparam logic [2:0] Aad = 3'd3, Text = 3'd4, Lengths = 3'd5, Tag = 3'd6;
  localparam int IndexBits = LENGTH_BITS - 4;

  logic [2:0] phase_d, phase_q;
  logic [127:0] key_q, hash_key_q;
  logic [95:0] iv_q;
  logic decrypt_q, hash_empty_q;
  logic [LENGTH_BITS-1:0] aad_bytes_q, text_bytes_q;
  logic [IndexBits-1:0] index_q;  // blocks taken in this phase

  logic take_key, take_start, take_block, take_lengths;
  logic aes_valid, product_valid, hash_ready, text_ready;
  logic [127:0] aes_result, product;

  // Handshakes. A key goes before a message that is offered in the same cycle.

  assign hash_ready = hash_empty_q || product_valid;
  assign text_ready = phase_q == Text && aes_valid && hash_ready;

  assign key_ready_o = phase_q == NoKey || phase_q == Idle;
  assign start_ready_o = phase_q == Idle && !key_valid_i;
  assign in_ready_o = (phase_q == Aad && hash_ready) || (text_ready && out_ready_i);
  assign out_valid_o = text_ready && in_valid_i;
  assign tag_valid_o = phase_q == Tag && aes_valid && product_valid;

  assign take_key = key_valid_i && key_ready_o;
  assign take_start = start_valid_i && start_ready_o;
  assign take_block = in_valid_i && in_ready_o;
  assign take_lengths = phase_q == Lengths && hash_ready;

  // The block on offer.

  logic [LENGTH_BITS-1:0] last_byte;
  logic last_block;
  logic [127:0] byte_mask, crypted;

  assign last_byte = phase_q == Aad ? aad_bytes_q - 1'b1 : text_bytes_q - 1'b1;
  assign last_block = index_q == last_byte[LENGTH_BITS-1:4];
  for (genvar i = 0; i < 16; i++) begin : gen_byte_mask
    assign byte_mask[127-8*i-:8] = {8{!last_block || 5'(i) < {1'b0, last_byte[3:0]} + 5'd1}};
  end
  assign crypted = (in_data_i ^ aes_result) & byte_mask;

  // Outputs are zero unless valid, since round states and unmasked hashes give away keys.
  assign out_data_o = out_valid_o ? crypted : '0;
  assign tag_o = tag_valid_o ? product ^ aes_result : '0;

  // AES works one block ahead: the pads from counter 2 on, and then the tag's mask at counter 1.

  logic [31:0] counter;

  always_comb begin : choose_counter
    if (key_ready_o) counter = start_text_bytes_i == '0 ? 32'd1 : 32'd2;
    else counter = last_block ? 32'd1 : 32'(index_q) + 32'd3;
  end

  aes #(
      .ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE),
      .SBOX_TABLE(SBOX_TABLE)
  ) u_aes (
      .clk_i,
      .rst_i,
      .start_i(take_key || take_start || (take_block && phase_q == Text)),
      .key_i  (take_key ? key_i : key_q),
      .block_i(take_key ? 128'b0 : {key_ready_o ? start_iv_i : iv_q, counter}),
      .valid_o(aes_valid),
      .block_o(aes_result)
  );

  logic [127:0] hashed;

  assign hashed = phase_q == Lengths ? {61'(aad_bytes_q), 3'b0, 61'(text_bytes_q), 3'b0}
      : phase_q == Text && !decrypt_q ? crypted : in_data_i & byte_mask;

  ghash_multiplier #(
      .DIGIT(DIGIT)
  ) u_multiplier (
      .clk_i,
      .rst_i,
      .start_i  (take_block || take_lengths),
      .x_i      ((hash_empty_q ? 128'b0 : product) ^ hashed),
      .y_i      (hash_key_q),
      .valid_o  (product_valid),
      .product_o(product)
  );

  always_comb begin : next_phase
    phase_d = phase_q;
    if (take_key) phase_d = HashKey;
    else if (phase_q == HashKey && aes_valid) phase_d = Idle;
    else if (take_start) phase_d = start_aad_bytes_i != '0 ? Aad : start_text_bytes_i != '0 ? Text : Lengths;
    else if (take_block && last_block) phase_d = phase_q == Aad && text_bytes_q != '0 ? Text : Lengths;
    else if (take_lengths) phase_d = Tag;
    else if (tag_valid_o && tag_ready_i) phase_d = Idle;
  end

  always_ff @(posedge clk_i) begin : keep_phase
    phase_q <= rst_i ? NoKey : phase_d;
  end

  always_ff @(posedge clk_i) begin : keep_keys
    if (take_key) key_q <= key_i;
    if (phase_q == HashKey && aes_valid) hash_key_q <= aes_result;
  end

  always_ff @(posedge clk_i) begin : keep_message
    if (take_start) begin
      iv_q <= start_iv_i;
      decrypt_q <= start_decrypt_i;
      aad_bytes_q <= start_aad_bytes_i;
      text_bytes_q <= start_text_bytes_i;
      index_q <= '0;
      hash_empty_q <= 1'b1;
    end
    if (take_block) index_q <= last_block ? '0 : index_q + 1'b1;
    if (take_block || take_lengths) hash_empty_q <= 1'b0;
  end
endmodule
