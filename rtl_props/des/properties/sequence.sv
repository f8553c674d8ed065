// The core permutes as the circuit does, and chains its rounds under the circuit's round keys,
// whatever function a round is. Decryption takes the round keys in reverse order.

// Stands in for the round: the solver picks its result, and the property checks its arguments.
module des_round (
    input  logic        last_i,
    input  logic [63:0] state_i,
    input  logic [47:0] key_i,
    output logic [63:0] state_o
);
  (* anyseq *) logic [63:0] any_result;
  assign state_o = any_result;
endmodule

module des_sequence_property #(
    parameter int KEYS = 1
) (
    input logic               clk_i,
    input logic               rst_i,
    input logic               start_i,
    input logic               decrypt_i,
    input logic [64*KEYS-1:0] key_i,
    input logic [       63:0] block_i
);
  localparam int Rounds = 16 * KEYS;

  logic was_reset_q = 1'b0, started_q, valid_o;
  logic [63:0] block_o;

  des #(.KEYS(KEYS)) u_core (.*);

  // Flattening joins a hierconn wire to the core's wire of the same full name.
  (* hierconn *) logic \u_core.u_round.last_i , \u_core.decrypt_q ;
  (* hierconn *) logic [63:0] \u_core.u_round.state_i , \u_core.u_round.state_o ;
  (* hierconn *) logic [47:0] \u_core.u_round.key_i ;
  (* hierconn *) logic [5:0] \u_core.round_q ;

  logic decrypt_q, busy;
  logic [64*KEYS-1:0] key_q;
  logic [$clog2(Rounds+1)-1:0] done_q, round, key_round;
  logic [63:0] first_state, state_q, result;
  logic [47:0] round_key;

  assign busy = started_q && done_q != Rounds;
  assign round = done_q + 1'b1;
  assign key_round = decrypt_q ? Rounds - done_q : round;

  circuit_first_state u_first (.block_i, .state_o(first_state));
  circuit_round_key u_key (.round_i(key_round), .key_i(key_q), .round_key_o(round_key));
  circuit_result u_result (.state_i(state_q), .block_o(result));

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    started_q   <= !rst_i && (started_q || start_i);
    if (start_i) begin
      done_q <= '0;
      {state_q, key_q, decrypt_q} <= {first_state, key_i, decrypt_i};
    end else if (busy) begin
      {done_q, state_q} <= {round, \u_core.u_round.state_o };
    end
  end

  always_comb begin
    if (was_reset_q) begin
      valid_after_the_last_round : assert (valid_o == (started_q && done_q == Rounds));
      if (busy) round_key_is_the_circuits : assert (\u_core.u_round.key_i == round_key);
      if (busy) segments_end_on_time : assert (\u_core.u_round.last_i == (round % 16 == 0));
      if (started_q) rounds_are_chained : assert (\u_core.u_round.state_i == state_q);
      if (valid_o) result_is_the_circuits : assert (block_o == result);

`ifdef SIDELOCK_INDUCTION
      same_round : assert (\u_core.round_q == (started_q ? 6'(done_q) : 6'd63));
      if (started_q) same_direction : assert (\u_core.decrypt_q == decrypt_q && done_q <= Rounds);
`endif

      encrypts : cover (valid_o && !decrypt_q);
      decrypts : cover (valid_o && decrypt_q);
    end
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner: one run, under one key.
  always_comb begin
    assume (rst_i == !was_reset_q && start_i == (was_reset_q && !started_q));
    assume (key_i == $bits(key_i)'(192'ha2b5bc67da13dc92_cd9d344aa238544a_0e1fa79ef76810cd));
  end
`endif

`ifdef SIDELOCK_INDUCTION
  if (KEYS == 3) begin : \u_core.gen_triple
    (* hierconn *) logic [63:0] second_key_q, third_key_q;
    always_comb begin
      if (was_reset_q && started_q) later_keys_are_kept : assert (
          {second_key_q, third_key_q} == {key_q[127:64], decrypt_q ? key_q[191:128] : key_q[63:0]});
    end
  end
`endif
endmodule
