// The core whitens as the circuit does, and then applies rounds 1 to 10 in order, each to the last
// one's results, whatever function a round is. valid_o depends on nothing but start_i and rst_i.

// Stands in for the round: the solver picks its results, and the property checks its arguments.
module aes_round #(
    parameter bit SBOX_TABLE = 1
) (
    input  logic [  3:0] round_i,
    input  logic [127:0] state_i,
    input  logic [127:0] key_i,
    output logic [127:0] state_o,
    output logic [127:0] key_o
);
  (* anyseq *) logic [255:0] any_result;
  wire [259:0] arguments = {round_i, state_i, key_i};
  assign {state_o, key_o} = any_result;
endmodule

module aes_sequence_property #(
    parameter int ROUNDS_PER_CYCLE = 1
) (
    input logic         clk_i,
    input logic         rst_i,
    input logic         start_i,
    input logic [127:0] key_i,
    input logic [127:0] block_i
);
  logic valid_o;
  logic [127:0] block_o, first_state, first_key;

  aes #(.ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE)) u_core (.*);
  circuit_whitening u_circuit (.block_i, .key_i, .state_o(first_state), .key_o(first_key));

  logic was_reset_q = 1'b0, started_q, busy;
  logic [3:0] done_q;  // rounds
  logic [255:0] expected_q;  // state and key
  logic [256*(ROUNDS_PER_CYCLE+1)-1:0] chain;
  logic [ROUNDS_PER_CYCLE-1:0] called_in_order;

  assign busy = started_q && done_q != 10;
  assign chain[255:0] = expected_q;

  // Flattening joins a hierconn wire to the core's wire of the same full name.
  for (genvar i = 0; i < ROUNDS_PER_CYCLE; i++) begin : \u_core.gen_round
    (* hierconn *) logic [259:0] \u_round.arguments ;
    (* hierconn *) logic [255:0] \u_round.any_result ;
    assign called_in_order[i] = \u_round.arguments == {done_q + 4'(i + 1), chain[256*i+:256]};
    assign chain[256*(i+1)+:256] = \u_round.any_result ;
  end
  (* hierconn *) logic [3:0] \u_core.round_q ;

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    started_q   <= !rst_i && (started_q || start_i);
    if (start_i) begin
      done_q <= '0;
      expected_q <= {first_state, first_key};
    end else if (busy) begin
      done_q <= done_q + 4'(ROUNDS_PER_CYCLE);
      expected_q <= chain[256*ROUNDS_PER_CYCLE+:256];
    end
  end

  always_comb begin
    if (was_reset_q) begin
      valid_after_ten_rounds : assert (valid_o == (started_q && done_q == 10));
      if (busy) rounds_are_chained : assert (&called_in_order);
      if (valid_o) result_is_the_last_state : assert (block_o == expected_q[255:128]);

`ifdef SIDELOCK_INDUCTION
      same_round : assert (\u_core.round_q == (started_q ? done_q + 4'd1 : 4'd0));
      if (started_q) whole_steps : assert (done_q <= 10 && done_q % ROUNDS_PER_CYCLE == 0);
`endif

      result : cover (valid_o);
      restart : cover (busy && start_i);
    end
  end
endmodule
