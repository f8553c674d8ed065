// AES-128 encryption (FIPS 197), with the key schedule computed beside the rounds.
//
// start_i samples key_i and block_i, and abandons any block in progress. valid_o rises
// 1 + 10 / ROUNDS_PER_CYCLE cycles later and holds, with block_o, until the next start_i.
// Byte 0 is in the top bits. The core has no defence against power analysis, and while valid_o is
// low block_o shows round states, which give away the key.
module aes #(
    parameter int ROUNDS_PER_CYCLE = 1,  // 1, 2, 5 or 10
    parameter bit SBOX_TABLE = 1
) (
    input  logic         clk_i,
    input  logic         rst_i,
    input  logic         start_i,
    input  logic [127:0] key_i,
    input  logic [127:0] block_i,
    output logic         valid_o,
    output logic [127:0] block_o
);
  if (ROUNDS_PER_CYCLE < 1 || 10 % ROUNDS_PER_CYCLE != 0) begin : gen_bad_parameter
    ROUNDS_PER_CYCLE_must_divide_10 u_error ();
  end

  localparam logic [3:0] Idle = 4'd0, Done = 4'd11;

  logic [3:0] round_q;  // the next round to compute
  logic [127:0] state_q, key_q;
  logic busy;

  for (genvar i = 0; i < ROUNDS_PER_CYCLE; i++) begin : gen_round
    logic [127:0] state_in, key_in, state_out, key_out;
    if (i == 0) begin : gen_first
      assign state_in = state_q;
      assign key_in   = key_q;
    end else begin : gen_next
      assign state_in = gen_round[i-1].state_out;
      assign key_in   = gen_round[i-1].key_out;
    end
    aes_round #(.SBOX_TABLE(SBOX_TABLE)) u_round (
        .round_i(round_q + 4'(i)),
        .state_i(state_in),
        .key_i  (key_in),
        .state_o(state_out),
        .key_o  (key_out)
    );
  end

  assign busy = round_q != Idle && round_q != Done;
  assign valid_o = round_q == Done;
  assign block_o = state_q;

  always_ff @(posedge clk_i) begin : count_rounds
    if (rst_i) round_q <= Idle;
    else if (start_i) round_q <= 4'd1;
    else if (busy) round_q <= round_q + 4'(ROUNDS_PER_CYCLE);
  end

  always_ff @(posedge clk_i) begin : compute_rounds
    if (start_i) begin
      state_q <= block_i ^ key_i;
      key_q   <= key_i;
    end else if (busy) begin
      state_q <= gen_round[ROUNDS_PER_CYCLE-1].state_out;
      key_q   <= gen_round[ROUNDS_PER_CYCLE-1].key_out;
    end
  end
endmodule
