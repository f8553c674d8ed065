// The round keys of one DES key (FIPS 46-3, appendix 1), forwards or backwards, one a cycle.
module des_key_schedule (
    input  logic        clk_i,
    input  logic        load_i,
    input  logic [63:0] key_i,       // parity bits are ignored
    input  logic        step_i,
    input  logic        backward_i,  // steady from the cycle after load_i
    input  logic [ 3:0] round_i,     // steps since load_i
    output logic [47:0] round_key_o
);
  function automatic logic [27:0] rotate(input logic [27:0] half, input logic right, input logic once);
    if (right) rotate = once ? {half[0], half[27:1]} : {half[1:0], half[27:2]};
    else rotate = once ? {half[26:0], half[27]} : {half[25:0], half[27:26]};
  endfunction

  logic [55:0] chosen, halves_d, halves_q;
  logic once;

  des_permute #(
      .IN(64),
      .OUT(56),
      .TABLE({
        112'h57_49_41_33_25_17_09_01_58_50_42_34_26_18,
        112'h10_02_59_51_43_35_27_19_11_03_60_52_44_36,
        112'h63_55_47_39_31_23_15_07_62_54_46_38_30_22,
        112'h14_06_61_53_45_37_29_21_13_05_28_20_12_04
      })
  ) u_pc1 (
      .bits_i(key_i),
      .bits_o(chosen)
  );

  // The shifts add up to a full turn, so the last round key comes from the halves as loaded.
  assign once = round_i == 4'd0 || round_i == 4'd1 || round_i == 4'd8 || round_i == 4'd15;
  assign halves_d = backward_i && round_i == 4'd0 ? halves_q
      : {rotate(halves_q[55:28], backward_i, once), rotate(halves_q[27:0], backward_i, once)};

  des_permute #(
      .IN(56),
      .OUT(48),
      .TABLE({
        96'h14_17_11_24_01_05_03_28_15_06_21_10,
        96'h23_19_12_04_26_08_16_07_27_20_13_02,
        96'h41_52_31_37_47_55_30_40_51_45_33_48,
        96'h44_49_39_56_34_53_46_42_50_36_29_32
      })
  ) u_pc2 (
      .bits_i(halves_d),
      .bits_o(round_key_o)
  );

  always_ff @(posedge clk_i) begin : rotate_halves
    if (load_i) halves_q <= chosen;
    else if (step_i) halves_q <= halves_d;
  end
endmodule
