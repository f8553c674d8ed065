// One byte's step of SimpleSerial 2.1's CRC: polynomial 0x4d, most significant bit first, from 0.
module ss2_crc (
    input  logic [7:0] crc_i,
    input  logic [7:0] byte_i,
    output logic [7:0] crc_o
);
  function automatic logic [7:0] divide(input logic [7:0] x);
    for (int i = 0; i < 8; i++) x = (x << 1) ^ (8'h4d & {8{x[7]}});
    divide = x;
  endfunction

  assign crc_o = divide(crc_i ^ byte_i);
endmodule
