// The AES S-box, by inversion in GF(16)[y] / (y^2 + y + Lambda), GF(16) = GF(2)[w] / (w^4 + w + 1).
// In the field of FIPS 197, w is 8'he0 and y is 8'ha2, which makes the basis changes light.
module aes_sbox_tower (
    input  logic [7:0] byte_i,
    output logic [7:0] byte_o
);
  localparam logic [3:0] Lambda = 4'ha;
  // Matrices hold a byte for each output bit. FromTower includes the S-box's own linear map.
  localparam logic [63:0] ToTower = 64'ha0_d2_0c_a2_18_04_e4_a5;
  localparam logic [63:0] FromTower = 64'h0e_70_66_19_4f_ed_13_af;
  localparam logic [63:0] Inverses = 64'h834a_5c2f_67bd_e910;

  function automatic logic [7:0] transform(input logic [63:0] m, input logic [7:0] x);
    transform = {
      ^(m[63:56] & x), ^(m[55:48] & x), ^(m[47:40] & x), ^(m[39:32] & x),
      ^(m[31:24] & x), ^(m[23:16] & x), ^(m[15:8] & x), ^(m[7:0] & x)
    };
  endfunction

  function automatic logic [3:0] multiply(input logic [3:0] a, input logic [3:0] b);
    multiply = ({4{b[0]}} & a)
             ^ ({4{b[1]}} & {a[2:1], a[0] ^ a[3], a[3]})
             ^ ({4{b[2]}} & {a[1], a[0] ^ a[3], a[3] ^ a[2], a[2]})
             ^ ({4{b[3]}} & {a[0] ^ a[3], a[3] ^ a[2], a[2] ^ a[1], a[1]});
  endfunction

  logic [3:0] high, low, norm, inverse;

  assign {high, low} = transform(ToTower, byte_i);
  assign norm = multiply(multiply(high, high), Lambda) ^ multiply(high ^ low, low);
  assign inverse = Inverses[{norm, 2'b00}+:4];
  assign byte_o = transform(FromTower, {multiply(high, inverse), multiply(high ^ low, inverse)}) ^ 8'h63;
endmodule
