// A bit selection written as in FIPS 46-3: each byte of TABLE names the input bit, counted from 1
// at the left, that goes to the next output bit.
module des_permute #(
    parameter int IN = 64,
    parameter int OUT = 64,
    parameter logic [8*OUT-1:0] TABLE = {OUT{8'h01}}  // two decimal digits an entry, written as hex
) (
    // PC-1 and PC-2 drop bits.
    /* verilator lint_off UNUSEDSIGNAL */
    input  logic [ IN-1:0] bits_i,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [OUT-1:0] bits_o
);
  for (genvar i = 0; i < OUT; i++) begin : gen_bit
    localparam int Source = 10 * 32'(TABLE[8*i+4+:4]) + 32'(TABLE[8*i+:4]);
    assign bits_o[i] = bits_i[IN-Source];
  end
endmodule
