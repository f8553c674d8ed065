// aes_hash computes the Matyas-Meyer-Oseas chain, whatever function AES is, and keeps the handshake
// that its stand-in has. The solver picks a message, and what AES gives for each link of its chain.
module aes_hash_property #(
    parameter  int WORDS     = 4,
    localparam int CountBits = $clog2(WORDS + 1)
) (
    input logic clk_i, req_valid_i, rsp_ready_i,
    input logic [CountBits-1:0] req_words_i,
    input logic [128*WORDS-1:0] req_data_i
);
  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  logic req_ready_o, rsp_valid_o;
  logic [127:0] rsp_digest_o;

  aes_hash #(.WORDS(WORDS)) dut (.*);

  (* anyconst *) logic [CountBits-1:0] words;
  (* anyconst *) logic [128*WORDS-1:0] message, ciphers;
  (* hierconn *) logic [255:0] \dut.u_aes.u_call.arguments_q ;
  (* hierconn *) logic [128*WORDS-1:0] \dut.message_q ;
  (* hierconn *) logic [127:0] \dut.cipher , \dut.word_q ;
  (* hierconn *) logic [CountBits-1:0] \dut.index_q ;
  (* hierconn *) logic \dut.aes_valid , \dut.u_aes.u_call.called_q ;

  logic busy_q, watching_q, held_q;
  logic [128*(WORDS+1)-1:0] chain;  // word i takes it from place i + 1 to place i
  assign chain[128*WORDS+:128] = words;

  for (genvar i = 0; i < WORDS; i++) begin : gen_word
    wire [127:0] word = message[128*i+:128], cipher = ciphers[128*i+:128];
    wire in_aes = \dut.u_aes.u_call.arguments_q == {chain[128*(i+1)+:128], word};
    assign chain[128*i+:128] = i < words ? cipher ^ word : 128'(words);

    always_comb begin
      if (!rst_i && \dut.aes_valid && in_aes) assume (\dut.cipher == cipher);
`ifdef SIDELOCK_INDUCTION
      if (!rst_i && watching_q && \dut.index_q == i) assert (in_aes && \dut.word_q == word);
`endif
    end
  end

  always_ff @(posedge clk_i) begin
    held_q <= !rst_i && rsp_valid_o && !rsp_ready_i;
    if (rst_i || rsp_valid_o && rsp_ready_i) begin
      {busy_q, watching_q} <= '0;
    end else if (req_valid_i && req_ready_o) begin
      busy_q <= 1'b1;
      watching_q <= {req_words_i, req_data_i} == {words, message} && words >= 1 && words <= WORDS;
    end
  end

  always_comb begin
    if (!rst_i) begin
      one_request_at_a_time : assert (req_ready_o == !busy_q && (busy_q || !rsp_valid_o));
      if (held_q) answer_is_held : assert (rsp_valid_o);
      if (watching_q && rsp_valid_o) digest_is_the_chain : assert (rsp_digest_o == chain[127:0]);
`ifdef SIDELOCK_INDUCTION
      if (busy_q) inv_called : assert (\dut.u_aes.u_call.called_q );
      if (watching_q) inv_message : assert (
          busy_q && \dut.message_q == message && \dut.index_q < words && words <= WORDS);
`endif
      a_pair_is_hashed : cover (watching_q && rsp_valid_o && words == 2);
    end
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner.
  always_comb assume (req_valid_i && {req_words_i, req_data_i} == {words, message} && message == {WORDS{128'd5}});
`endif
endmodule
