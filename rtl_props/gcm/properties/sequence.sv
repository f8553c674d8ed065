// gcm follows algorithms 4 and 5 of SP 800-38D, whatever functions AES and the multiplier are.
//
// The reference follows the ports. Wherever the standard needs CIPH(block) or a product, it takes
// a stand-in's result and asserts that this answers exactly those arguments.
module gcm_sequence_property #(
    parameter int LENGTH_BITS = 32
) (
    input logic clk_i, rst_i,
    input logic key_valid_i, start_valid_i, start_decrypt_i, in_valid_i, out_ready_i, tag_ready_i,
    input logic [127:0] key_i, in_data_i,
    input logic [95:0] start_iv_i,
    input logic [LENGTH_BITS-1:0] start_aad_bytes_i, start_text_bytes_i
);
  logic key_ready_o, start_ready_o, in_ready_o, out_valid_o, tag_valid_o;
  logic [127:0] out_data_o, tag_o;

  gcm #(.LENGTH_BITS(LENGTH_BITS)) u_core (.*);

  // Flattening joins a hierconn wire to the core's wire of the same full name.
  (* hierconn *) logic [255:0] \u_core.u_aes.u_call.arguments_q , \u_core.u_multiplier.u_call.arguments_q ;
  (* hierconn *) logic [127:0] \u_core.aes_result , \u_core.product ;
  (* hierconn *) logic \u_core.aes_valid , \u_core.product_valid , \u_core.take_lengths ;

  wire [255:0] aes_call = \u_core.u_aes.u_call.arguments_q ;
  wire [255:0] product_call = \u_core.u_multiplier.u_call.arguments_q ;
  wire [127:0] cipher = \u_core.aes_result , product = \u_core.product ;

  logic was_reset_q = 1'b0, keyed_q, have_h_q, active_q, decrypt_q, hashing_q, finished_q;
  logic [127:0] key_q, h_q, operand_q;
  logic [95:0] iv_q;
  logic [31:0] counter_q;
  logic [LENGTH_BITS-1:0] aad_bytes_q, text_bytes_q, aad_left_q, text_left_q;

  wire take_key = key_valid_i && key_ready_o;
  wire take_start = start_valid_i && start_ready_o;
  wire take_block = in_valid_i && in_ready_o;
  wire take_tag = tag_valid_o && tag_ready_i;

  wire in_aad = active_q && aad_left_q != 0;
  wire in_text = active_q && !in_aad && text_left_q != 0;
  wire at_end = active_q && !in_aad && !in_text;
  // The ports do not show when the lengths are hashed, so the core may pick the moment.
  wire take_lengths = at_end && !finished_q && \u_core.take_lengths ;

  wire [LENGTH_BITS-1:0] left = in_aad ? aad_left_q : text_left_q;
  wire [4:0] bytes = left < 16 ? left[4:0] : 5'd16;
  wire [127:0] mask = ~({128{1'b1}} >> {bytes, 3'b0});
  wire [127:0] crypted = (in_data_i ^ cipher) & mask;
  wire [127:0] lengths = {64'(aad_bytes_q) << 3, 64'(text_bytes_q) << 3};
  wire [127:0] hashed = at_end ? lengths : in_text && !decrypt_q ? crypted : in_data_i & mask;

  wire have_pad = \u_core.aes_valid && aes_call == {key_q, iv_q, counter_q};
  wire have_tag_mask = \u_core.aes_valid && aes_call == {key_q, iv_q, 32'd1};
  wire have_hash = \u_core.product_valid && product_call == {operand_q, h_q};

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    if (!have_h_q && \u_core.aes_valid && aes_call == {key_q, 128'b0}) begin
      {have_h_q, h_q} <= {keyed_q, cipher};
    end
    if (take_key) {keyed_q, have_h_q, key_q} <= {2'b10, key_i};
    if (take_start) begin
      {active_q, hashing_q, finished_q} <= 3'b100;
      {decrypt_q, iv_q, counter_q} <= {start_decrypt_i, start_iv_i, 32'd2};
      {aad_bytes_q, aad_left_q} <= {2{start_aad_bytes_i}};
      {text_bytes_q, text_left_q} <= {2{start_text_bytes_i}};
    end
    if (take_block && in_aad) aad_left_q <= left - bytes;
    if (take_block && in_text) {text_left_q, counter_q} <= {left - LENGTH_BITS'(bytes), counter_q + 32'd1};
    if (take_block || take_lengths) {hashing_q, operand_q} <= {1'b1, (hashing_q ? product : 128'b0) ^ hashed};
    if (take_lengths) finished_q <= 1'b1;
    if (take_tag) active_q <= 1'b0;
    if (rst_i) {keyed_q, have_h_q, active_q} <= '0;
  end

  logic tag_waits_q = 1'b0;
  logic [127:0] last_tag_q;
  always_ff @(posedge clk_i) begin
    {tag_waits_q, last_tag_q} <= {was_reset_q && !rst_i && tag_valid_o && !tag_ready_i, tag_o};
  end

  always_comb begin
    if (was_reset_q) begin
      if (take_key) key_changes_between_messages : assert (!active_q && !take_start);
      if (start_ready_o) message_needs_the_hash_key : assert (have_h_q && !active_q);
      if (in_ready_o) no_block_past_the_end : assert (in_aad || in_text);
      a_block_out_for_each_text_block : assert ((out_valid_o && out_ready_i) == (take_block && in_text));
      if (out_valid_o) text_is_counter_mode : assert (in_text && have_pad && out_data_o == crypted);
      if ((take_block || take_lengths) && hashing_q) hash_is_chained : assert (have_hash);
      if (tag_valid_o) tag_is_the_masked_hash : assert (
          at_end && finished_q && have_hash && have_tag_mask && tag_o == (product ^ cipher));
      if (tag_waits_q) tag_is_held : assert (tag_valid_o && tag_o == last_tag_q);
      outputs_are_zero_unless_valid : assert ((out_valid_o || out_data_o == 0) && (tag_valid_o || tag_o == 0));

      partial_blocks : cover (take_tag && aad_bytes_q == 3 && text_bytes_q == 17 && !decrypt_q);
      decryption : cover (take_tag && text_bytes_q == 16 && decrypt_q);
      empty_message : cover (take_tag && aad_bytes_q == 0 && text_bytes_q == 0);
      second_key : cover (take_key && have_h_q);
    end
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner: one reset, no stalls and small values.
  always_comb begin
    assume (rst_i == !was_reset_q && start_valid_i && in_valid_i && out_ready_i && tag_ready_i);
    assume (key_i == 1 && start_iv_i == 2 && in_data_i == 3 && (keyed_q || key_valid_i));
    assume (start_aad_bytes_i < 4 && start_text_bytes_i < 32);
  end
`endif

`ifdef SIDELOCK_INDUCTION
  `include "sequence_invariants.svh"
`endif
endmodule
