// From SimpleSerial 2.1's wire format to the bytes of a frame, its CRC included.
//
// On the wire a zero only ever ends a frame. The first byte is the distance to the frame's first
// zero, and in each zero's place stands the distance to the next.
module ss2_decoder (
    input logic clk_i,
    input logic rst_ni,

    input logic       valid_i,
    input logic [7:0] byte_i,

    output logic       valid_o,
    output logic [7:0] byte_o,
    output logic [7:0] count_o,  // bytes of this frame so far; it stops at 255
    output logic       end_o,    // not for a lone zero, with which hosts resynchronise
    output logic       intact_o  // with end_o: the CRC and the distances agree
);
  logic [7:0] distance_q, count_q, crc_d, crc_q;
  logic open, at_zero;

  assign open = distance_q != '0;
  assign at_zero = distance_q == 8'd1;

  assign valid_o = valid_i && open && byte_i != '0;
  assign byte_o = at_zero ? '0 : byte_i;
  assign count_o = count_q;
  assign end_o = valid_i && open && byte_i == '0;
  assign intact_o = at_zero && crc_q == '0;

  ss2_crc u_crc (
      .crc_i (crc_q),
      .byte_i(byte_o),
      .crc_o (crc_d)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin : follow_frame
    if (!rst_ni) begin
      {distance_q, count_q, crc_q} <= '0;
    end else if (end_o) begin
      {distance_q, count_q, crc_q} <= '0;
    end else if (valid_i) begin
      distance_q <= !open || at_zero ? byte_i : distance_q - 8'd1;
      if (open) crc_q <= crc_d;
      if (open && count_q != '1) count_q <= count_q + 8'd1;
    end
  end
endmodule
