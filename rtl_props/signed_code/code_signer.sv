// Decrypts one block of signed code, and computes the signature that memory should hold for it.
//
// With SP(a) the address a in a word, and word i of the block at address a(i):
//   text(i) = data(i) ^ AES(key3, SP(a(i)))                              if encrypted
//   PMAC    = XOR of each AES(key2, text(i) ^ AES(key1, SP(a(i))))
//   CBC-MAC = the CBC chain of the text under key2, from AES(key1, SP(a(0)))
//   tag     = signature ^ AES(key3, SP(a(0)) with 1 in its top byte)     if encrypted
//
// One request at a time, sampled at its handshake; the response holds until it is taken, and its text
// from rsp_text_valid_o on. Word 0 is in the top bits, so a single block is the upper half.
// While they are not valid, the outputs show work in progress.
module code_signer (
    input logic clk_i,
    input logic rst_i,

    input  logic         key_valid_i,
    output logic         key_ready_o,
    input  logic [383:0] keys_i,       // key1 in the top bits
    input  logic         pmac_i,
    input  logic         encrypted_i,
    input  logic         double_i,

    input  logic         req_valid_i,
    output logic         req_ready_o,
    input  logic [ 31:0] req_addr_i,   // of the block's first byte
    input  logic [511:0] req_data_i,

    output logic         rsp_text_valid_o,
    output logic [511:0] rsp_text_o,
    output logic         rsp_valid_o,
    input  logic         rsp_ready_i,
    output logic [127:0] rsp_tag_o
);
  typedef enum logic [2:0] {
    NoKey,
    Idle,
    Pad,
    Tweak,
    Sign,
    Mask,
    Done
  } step_e;

  step_e step_d, step_q;
  logic [127:0] key1_q, key2_q, key3_q, tag_q;
  logic pmac_q, encrypted_q, double_q, started_q;
  logic [1:0] index_q;
  logic [31:0] addr_q;
  logic [511:0] text_q;

  logic take_key, accept, working, finished, last_word, aes_valid;
  logic [127:0] word, place, key, block, cipher;

  assign take_key = key_valid_i && key_ready_o;
  assign accept = req_valid_i && req_ready_o;
  assign working = step_q >= Pad && step_q <= Mask;
  assign finished = started_q && aes_valid;
  assign last_word = index_q == {double_q, 1'b1};
  assign word = text_q[{~index_q, 7'b0}+:128];
  assign place = {7'b0, step_q == Mask, 88'b0, addr_q + 32'({index_q, 4'b0})};

  // In both modes a word is signed with the last cipher XORed in: its tweak, or the chain.
  assign block = step_q == Sign ? word ^ cipher : place;
  assign key = step_q == Tweak ? key1_q : step_q == Sign ? key2_q : key3_q;

  aes #(
      .ROUNDS_PER_CYCLE(2)
  ) u_aes (
      .clk_i,
      .rst_i,
      .start_i(working && !started_q),
      .key_i  (key),
      .block_i(block),
      .valid_o(aes_valid),
      .block_o(cipher)
  );

  always_comb begin : control
    step_d = step_q;
    case (step_q)
      NoKey: if (take_key) step_d = Idle;
      Idle: begin
        if (accept && encrypted_q) step_d = Pad;
        else if (accept) step_d = Tweak;
      end
      Pad:   if (finished && last_word) step_d = Tweak;
      Tweak: if (finished) step_d = Sign;
      Sign: begin
        if (finished && last_word && encrypted_q) step_d = Mask;
        else if (finished && last_word) step_d = Done;
        else if (finished && pmac_q) step_d = Tweak;
      end
      Mask:  if (finished) step_d = Done;
      default: if (rsp_ready_i) step_d = Idle;
    endcase
  end

  always_ff @(posedge clk_i) begin : registers
    if (rst_i) step_q <= NoKey;
    else step_q <= step_d;
    started_q <= !rst_i && working && !finished;
    if (take_key) begin
      {key1_q, key2_q, key3_q} <= keys_i;
      {pmac_q, encrypted_q, double_q} <= {pmac_i, encrypted_i, double_i};
    end
    if (accept) {addr_q, text_q, tag_q, index_q} <= {req_addr_i, req_data_i, 130'b0};
    if (finished && (step_q == Pad || step_q == Sign)) index_q <= last_word ? '0 : index_q + 1'b1;
    if (finished && step_q == Sign) tag_q <= pmac_q ? tag_q ^ cipher : cipher;
    if (finished && step_q == Mask) tag_q <= tag_q ^ cipher;
    for (int i = 0; i < 4; i++) begin
      if (finished && step_q == Pad && index_q == 2'(i)) text_q[511-128*i-:128] <= word ^ cipher;
    end
  end

  assign key_ready_o = step_q == NoKey;
  assign req_ready_o = step_q == Idle;
  assign rsp_text_valid_o = step_q > Pad;
  assign rsp_text_o = text_q;
  assign rsp_valid_o = step_q >= Done;
  assign rsp_tag_o = tag_q;
endmodule
