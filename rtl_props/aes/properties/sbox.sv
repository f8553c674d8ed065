// Both forms of the S-box equal the circuit's table.
module aes_sbox_property (
    input logic       clk_i,
    input logic [7:0] byte_i
);
  logic [7:0] expected, from_table, from_tower;

  circuit_sbox u_circuit (.byte_i, .byte_o(expected));
  aes_sbox #(.TABLE(1)) u_table (.byte_i, .byte_o(from_table));
  aes_sbox #(.TABLE(0)) u_tower (.byte_i, .byte_o(from_tower));

  always_comb begin
    table_is_the_circuits : assert (from_table == expected);
    tower_is_the_circuits : assert (from_tower == expected);
    example_of_the_standard : cover (byte_i == 8'h53 && expected == 8'hed);
  end
endmodule
