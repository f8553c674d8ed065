// DES (FIPS 46-3) and three-key EDE 3DES (SP 800-67), in both directions, one round a cycle.
//
// start_i samples the other inputs, and abandons any block in progress. valid_o rises
// 1 + 16 * KEYS cycles later and holds, with block_o, until the next start_i.
// Byte 0 and key 1 are in the top bits. The core has no defence against power analysis, and while
// valid_o is low block_o shows round states, which give away the key.
module des #(
    parameter int KEYS = 1  // 1 for DES, 3 for 3DES
) (
    input  logic               clk_i,
    input  logic               rst_i,
    input  logic               start_i,
    input  logic               decrypt_i,
    input  logic [64*KEYS-1:0] key_i,
    input  logic [       63:0] block_i,
    output logic               valid_o,
    output logic [       63:0] block_o
);
  if (KEYS != 1 && KEYS != 3) begin : gen_bad_parameter
    KEYS_must_be_1_or_3 u_error ();
  end

  localparam logic [5:0] Done = 6'(16 * KEYS), Idle = 6'd63;

  logic [5:0] round_q;  // rounds done; the top two bits count whole segments
  logic decrypt_q, busy, last;
  logic [63:0] permuted, state_d, state_q, first_key, next_key;
  logic [47:0] round_key;

  assign busy = round_q < Done;
  assign last = round_q[3:0] == 4'd15;
  assign valid_o = round_q == Done;

  // Decryption takes the keys in reverse order.
  assign first_key = decrypt_i ? key_i[63:0] : key_i[64*KEYS-1-:64];
  if (KEYS == 3) begin : gen_triple
    logic [63:0] second_key_q, third_key_q;
    always_ff @(posedge clk_i) begin : keep_keys
      if (start_i) begin
        second_key_q <= key_i[127:64];
        third_key_q  <= decrypt_i ? key_i[191:128] : key_i[63:0];
      end
    end
    assign next_key = round_q[4] ? third_key_q : second_key_q;
  end else begin : gen_single
    assign next_key = '0;
  end

  des_key_schedule u_keys (
      .clk_i,
      .load_i     (start_i || (busy && last)),
      .key_i      (start_i ? first_key : next_key),
      .step_i     (busy),
      .backward_i (decrypt_q ^ round_q[4]),
      .round_i    (round_q[3:0]),
      .round_key_o(round_key)
  );

  des_permute #(
      .TABLE({
        128'h58_50_42_34_26_18_10_02_60_52_44_36_28_20_12_04,
        128'h62_54_46_38_30_22_14_06_64_56_48_40_32_24_16_08,
        128'h57_49_41_33_25_17_09_01_59_51_43_35_27_19_11_03,
        128'h61_53_45_37_29_21_13_05_63_55_47_39_31_23_15_07
      })
  ) u_initial_permutation (
      .bits_i(block_i),
      .bits_o(permuted)
  );

  // Between segments the final and initial permutations cancel.
  des_round u_round (
      .last_i (last),
      .state_i(state_q),
      .key_i  (round_key),
      .state_o(state_d)
  );

  des_permute #(
      .TABLE({
        128'h40_08_48_16_56_24_64_32_39_07_47_15_55_23_63_31,
        128'h38_06_46_14_54_22_62_30_37_05_45_13_53_21_61_29,
        128'h36_04_44_12_52_20_60_28_35_03_43_11_51_19_59_27,
        128'h34_02_42_10_50_18_58_26_33_01_41_09_49_17_57_25
      })
  ) u_final_permutation (
      .bits_i(state_q),
      .bits_o(block_o)
  );

  always_ff @(posedge clk_i) begin : count_rounds
    if (rst_i) round_q <= Idle;
    else if (start_i) round_q <= '0;
    else if (busy) round_q <= round_q + 6'd1;
  end

  always_ff @(posedge clk_i) begin : compute_rounds
    if (start_i) begin
      state_q   <= permuted;
      decrypt_q <= decrypt_i;
    end else if (busy) begin
      state_q <= state_d;
    end
  end
endmodule
