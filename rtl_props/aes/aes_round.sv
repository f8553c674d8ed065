// One round of AES-128 with its step of the key schedule (FIPS 197, 5.1 and 5.2).
// Byte 0 of a block or key is in the top bits, so the standard's vectors read as plain hex.
module aes_round #(
    parameter bit SBOX_TABLE = 1
) (
    input  logic [  3:0] round_i,  // 1 to 10
    input  logic [127:0] state_i,
    input  logic [127:0] key_i,    // the previous round's key
    output logic [127:0] state_o,
    output logic [127:0] key_o
);
  localparam logic [127:0] RoundConstants = 128'h00_00_00_00_00_36_1b_80_40_20_10_08_04_02_01_00;

  function automatic logic [7:0] xtime(input logic [7:0] x);
    xtime = {x[6:0], 1'b0} ^ (8'h1b & {8{x[7]}});
  endfunction

  function automatic logic [31:0] mix_column(input logic [31:0] column);
    logic [31:0] pairs;
    pairs = column ^ {column[23:0], column[31:24]};
    mix_column = {xtime(pairs[31:24]), xtime(pairs[23:16]), xtime(pairs[15:8]), xtime(pairs[7:0])}
               ^ {column[23:0], column[31:24]} ^ {pairs[15:0], pairs[31:16]};
  endfunction

  logic [127:0] shifted, mixed;
  logic [31:0] rotated, substituted, word0, word1, word2, word3;

  assign rotated = {key_i[23:0], key_i[31:24]};

  for (genvar c = 0; c < 4; c++) begin : gen_column
    logic [31:0] column;
    for (genvar r = 0; r < 4; r++) begin : gen_row
      // ShiftRows is only this choice of byte.
      aes_sbox #(.TABLE(SBOX_TABLE)) u_sbox (
          .byte_i(state_i[127-8*(4*((c+r)%4)+r)-:8]),
          .byte_o(column[31-8*r-:8])
      );
    end
    assign shifted[127-32*c-:32] = column;
    assign mixed[127-32*c-:32]   = mix_column(column);

    aes_sbox #(.TABLE(SBOX_TABLE)) u_key_sbox (
        .byte_i(rotated[8*c+:8]),
        .byte_o(substituted[8*c+:8])
    );
  end

  assign word0 = key_i[127:96] ^ substituted ^ {RoundConstants[{round_i, 3'b000}+:8], 24'b0};
  assign word1 = key_i[95:64] ^ word0;
  assign word2 = key_i[63:32] ^ word1;
  assign word3 = key_i[31:0] ^ word2;

  assign key_o = {word0, word1, word2, word3};
  assign state_o = (round_i == 4'd10 ? shifted : mixed) ^ key_o;
endmodule
