// Each of the ten rounds, with its step of the key schedule, equals the circuit's.
module aes_round_property (
    input logic         clk_i,
    input logic [  3:0] round_i,
    input logic [127:0] state_i,
    input logic [127:0] key_i
);
  logic [127:0] state, key, expected_state, expected_key;

  aes_round u_round (.round_i, .state_i, .key_i, .state_o(state), .key_o(key));
  circuit_round u_circuit (
      .round_i,
      .state_i,
      .key_i,
      .state_o(expected_state),
      .key_o  (expected_key)
  );

  always_comb begin
    if (round_i >= 1 && round_i <= 10) begin
      key_is_the_circuits : assert (key == expected_key);
      state_is_the_circuits : assert (state == expected_state);
      // FIPS 197, appendix B.
      example_of_the_standard : cover (
          round_i == 1 && state_i == 128'h193de3bea0f4e22b9ac68d2ae9f84808
          && key_i == 128'h2b7e151628aed2a6abf7158809cf4f3c
          && expected_state == 128'ha49c7ff2689f352b6b5bea43026a5049);
      last_round : cover (round_i == 10);
    end
  end
endmodule
