// Reads lines of "decrypt key block" and prints "block cycles". KEYS = 0 selects AES.
module block_cipher_bench #(
    parameter int KEYS = 0,
    parameter int ROUNDS_PER_CYCLE = 1,
    parameter bit SBOX_TABLE = 1
);
  localparam int BlockBits = KEYS == 0 ? 128 : 64, KeyBits = KEYS == 0 ? 128 : 64 * KEYS;

  logic clk_i = 0, rst_i = 1, start_i = 0, decrypt_i, valid_o;
  logic [KeyBits-1:0] key_i;
  logic [BlockBits-1:0] block_i, block_o;
  int file, cycles;

  if (KEYS == 0) begin : gen_aes
    aes #(.ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE), .SBOX_TABLE(SBOX_TABLE)) u_core (.*);
  end else begin : gen_des
    des #(.KEYS(KEYS)) u_core (.*);
  end

  always #2 clk_i = !clk_i;

  initial begin
    file = $fopen("stimulus.txt", "r");
    @(negedge clk_i) rst_i = 0;
    while ($fscanf(file, "%h %h %h", decrypt_i, key_i, block_i) == 3) begin
      start_i = 1;
      @(negedge clk_i);
      // The core must have sampled its inputs.
      {start_i, decrypt_i, key_i, block_i} = ~{start_i, decrypt_i, key_i, block_i};
      for (cycles = 1; !valid_o && cycles < 100; cycles++) @(negedge clk_i);
      @(negedge clk_i) $display("result %h %h", block_o, cycles);
    end
    $finish;
  end
endmodule
