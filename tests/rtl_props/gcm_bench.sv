// Reads "key decrypt iv aad_bytes text_bytes" and then the blocks, for each message, and prints its
// output blocks and tag. Both sides stall at random.
module gcm_bench #(
    parameter int ROUNDS_PER_CYCLE = 2,
    parameter bit SBOX_TABLE = 1,
    parameter int DIGIT = 32
);
  logic clk_i = 0, rst_i = 1;
  logic key_valid_i = 0, start_valid_i = 0, in_valid_i = 0, out_ready_i = 0, tag_ready_i = 0;
  logic key_ready_o, start_ready_o, in_ready_o, out_valid_o, tag_valid_o, start_decrypt_i;
  logic [127:0] key_i, in_data_i, out_data_o, tag_o;
  logic [95:0] start_iv_i;
  logic [31:0] start_aad_bytes_i, start_text_bytes_i;
  logic took_key, took_start, took_block, took_tag;
  int file, blocks, waited = 0;

  gcm #(.ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE), .SBOX_TABLE(SBOX_TABLE), .DIGIT(DIGIT)) u_gcm (.*);

  always #2 clk_i = !clk_i;
  always @(negedge clk_i) {out_ready_i, tag_ready_i} <= 2'($urandom);

  always @(posedge clk_i) begin
    took_key <= key_valid_i && key_ready_o;
    took_start <= start_valid_i && start_ready_o;
    took_block <= in_valid_i && in_ready_o;
    took_tag <= tag_valid_o && tag_ready_i;
    if (out_valid_o && out_ready_i) $display("result %h", out_data_o);
    if (tag_valid_o && tag_ready_i) $display("result %h", tag_o);
    waited <= took_tag === 1 ? 0 : waited + 1;
    if (waited > 100000) $fatal(1, "no tag");
  end

  initial begin
    file = $fopen("stimulus.txt", "r");
    @(negedge clk_i) rst_i = 0;
    while ($fscanf(file, "%h %h %h %h %h", key_i, start_decrypt_i, start_iv_i, start_aad_bytes_i,
                   start_text_bytes_i) == 5) begin
      blocks = (start_aad_bytes_i + 15) / 16 + (start_text_bytes_i + 15) / 16;
      {key_valid_i, start_valid_i} = 2'b11;
      do @(negedge clk_i); while (!took_key);
      {key_valid_i, key_i} = '0;
      do @(negedge clk_i); while (!took_start);
      {start_valid_i, start_decrypt_i, start_iv_i, start_aad_bytes_i, start_text_bytes_i} = '0;
      repeat (blocks) begin
        repeat ($urandom % 3) @(negedge clk_i);
        in_valid_i = $fscanf(file, "%h", in_data_i) == 1;
        do @(negedge clk_i); while (!took_block);
        in_valid_i = 0;
      end
      do @(negedge clk_i); while (!took_tag);
    end
    $finish;
  end
endmodule
