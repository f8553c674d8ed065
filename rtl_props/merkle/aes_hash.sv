// A 128-bit hash of 1 to WORDS words, from AES in the Matyas-Meyer-Oseas mode: the chain starts as
// the number of words, and each word m makes it AES(key = chain, m) ^ m.
//
// One request at a time, sampled at its handshake; the response holds until it is taken.
// The message is the lowest req_words_i words of req_data_i, the first one highest.
module aes_hash #(
    parameter  int WORDS     = 4,
    parameter  int WORD_BITS = 128,
    localparam int CountBits = $clog2(WORDS + 1)
) (
    input logic clk_i,
    input logic rst_i,

    input  logic                 req_valid_i,
    output logic                 req_ready_o,
    input  logic [CountBits-1:0] req_words_i,
    input  logic [128*WORDS-1:0] req_data_i,

    output logic         rsp_valid_o,
    input  logic         rsp_ready_i,
    output logic [127:0] rsp_digest_o
);
  if (WORD_BITS != 128) begin : gen_bad_parameter
    WORD_BITS_must_be_128 u_error ();
  end

  logic busy_q, accept, proceed, aes_valid;
  logic [CountBits-1:0] index_d, index_q;  // of the word in AES
  logic [128*WORDS-1:0] message_d, message_q;
  logic [127:0] word_d, word_q, cipher;

  assign accept = req_valid_i && req_ready_o;
  assign proceed = busy_q && aes_valid && index_q != '0;
  assign index_d = (busy_q ? index_q : req_words_i) - 1'b1;
  assign message_d = busy_q ? message_q : req_data_i;

  always_comb begin : select_word
    word_d = '0;
    for (int i = 0; i < WORDS; i++) if (index_d == CountBits'(i)) word_d = message_d[128*i+:128];
  end

  aes #(
      .ROUNDS_PER_CYCLE(2)
  ) u_aes (
      .clk_i,
      .rst_i,
      .start_i(accept || proceed),
      .key_i  (busy_q ? rsp_digest_o : 128'(req_words_i)),
      .block_i(word_d),
      .valid_o(aes_valid),
      .block_o(cipher)
  );

  assign req_ready_o  = !busy_q;
  assign rsp_valid_o  = busy_q && aes_valid && index_q == '0;
  // Without the XOR, anyone could decrypt a digest into a word that leads to it.
  assign rsp_digest_o = cipher ^ word_q;

  always_ff @(posedge clk_i) begin : registers
    busy_q <= !rst_i && (accept || busy_q && !(rsp_valid_o && rsp_ready_i));
    if (accept || proceed) {index_q, message_q, word_q} <= {index_d, message_d, word_d};
  end
endmodule
