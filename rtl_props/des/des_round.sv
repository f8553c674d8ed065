// One round of DES (FIPS 46-3). Bit 1 of the standard is the top bit.
module des_round (
    input  logic        last_i,   // the sixteenth round leaves the halves unswapped
    input  logic [63:0] state_i,  // L, then R
    input  logic [47:0] key_i,
    output logic [63:0] state_o
);
  // S1 to S8, each as its four rows of sixteen digits.
  localparam logic [2047:0] Boxes = {
    256'he4d12fb83a6c5907_0f74e2d1a6cb9538_41e8d62bfc973a50_fc8249175b3ea06d,
    256'hf18e6b34972dc05a_3d47f28ec01a69b5_0e7ba4d158c6932f_d8a13f42b67c05e9,
    256'ha09e63f51dc7b428_d709346a285ecbf1_d6498f30b12c5ae7_1ad069874fe3b52c,
    256'h7de3069a1285bc4f_d8b56f03472c1ae9_a690cb7df13e5284_3f06a1d8945bc72e,
    256'h2c417ab6853fd0e9_eb2c47d150fa3986_421bad78f9c5630e_b8c71e2d6f09a453,
    256'hc1af92680d34e75b_af427c9561de0b38_9ef528c3704a1db6_432c95fabe17608d,
    256'h4b2ef08d3c975a61_d0b7491ae35c2f86_14bdc37eaf680592_6bd814a7950fe23c,
    256'hd2846fb1a93e50c7_1fd8a374c56b0e92_7b419ce206adf358_21e74a8dfc90356b
  };

  logic [31:0] left, right, substituted, permuted;
  logic [33:0] wrapped;  // E is eight overlapping windows of this

  assign {left, right} = state_i;
  assign wrapped = {right[0], right, right[31]};

  for (genvar i = 0; i < 8; i++) begin : gen_box
    localparam logic [255:0] Box = Boxes[256*i+:256];
    logic [5:0] index;
    assign index = wrapped[4*i+:6] ^ key_i[6*i+:6];
    assign substituted[4*i+:4] = Box[{~index[5], ~index[0], ~index[4:1], 2'b00}+:4];
  end

  des_permute #(
      .IN(32),
      .OUT(32),
      .TABLE({
        128'h16_07_20_21_29_12_28_17_01_15_23_26_05_18_31_10,
        128'h02_08_24_14_32_27_03_09_19_13_30_06_22_11_04_25
      })
  ) u_p (
      .bits_i(substituted),
      .bits_o(permuted)
  );

  assign state_o = last_i ? {left ^ permuted, right} : {right, left ^ permuted};
endmodule
