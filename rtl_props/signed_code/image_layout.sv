// Where a block and its signature lie in an installed image: after a header of 128 bytes come pages of
// 4,096, each with 85 records of 48 bytes or 51 of 80.
module image_layout (
    input  logic        double_i,
    input  logic [18:0] block_i,
    output logic [31:0] offset_o
);
  // Counted in words, a record is 3 or 5 long, and either kind fills 255 of a page's 256.
  logic [21:0] words, pages;
  assign words = 22'(block_i) + (double_i ? 22'(block_i) << 2 : 22'(block_i) << 1);

  // This is words / 255, since 1 / 255 = 1 / 256 + 1 / 256^2 + ...
  logic [22:0] next;
  assign next = 23'(words) + 1'b1;
  assign pages = 22'((next + ((next + (next >> 8)) >> 8)) >> 8);

  assign offset_o = 32'd128 + (32'(words) + 32'(pages) << 4);
endmodule
