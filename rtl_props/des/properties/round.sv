// The round equals each of the circuit's, and every sixteenth is the last of a segment.
module des_round_property #(
    parameter int KEYS = 1
) (
    input logic                         clk_i,
    input logic [$clog2(16*KEYS+1)-1:0] round_i,
    input logic [                 63:0] state_i,
    input logic [                 47:0] round_key_i
);
  logic [63:0] state, expected;

  des_round u_round (.last_i(round_i % 16 == 0), .state_i, .key_i(round_key_i), .state_o(state));
  circuit_round u_circuit (.round_i, .state_i, .round_key_i, .state_o(expected));

  always_comb begin
    if (round_i >= 1 && round_i <= 16 * KEYS) begin
      state_is_the_circuits : assert (state == expected);
      worked_example : cover (
          round_i == 1 && state_i == 64'hcc00ccff_f0aaf0aa && round_key_i == 48'h1b02effc7072
          && expected == 64'hf0aaf0aa_ef4a6544);
      last_round : cover (round_i == 16 * KEYS);
    end
  end
endmodule
