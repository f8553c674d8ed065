// A CPU that runs code from signed_code through verification_buffer. stimulus.txt has a letter and two
// hex fields a line: K keys header (reset; the header is {speculate, pmac, encrypted, double, base,
// length}), B offset word (16 bytes of the image), R address (run that block's instructions), and
// L (try image_layout on every block).
// It prints each block released, and each instruction issued and committed.
`include "code_signer.sv"
`include "image_layout.sv"
`include "signed_code.sv"
`include "verification_buffer.sv"

module signed_code_bench;
  logic clk_i = 0, rst_i = 1, key_valid_i = 0, cpu_req_valid_i = 0, cpu_rsp_ready_i = 0;
  logic mem_req_ready_i = 0, mem_rsp_valid_i = 0, pmac_i, encrypted_i, double_i, speculate_i;
  logic key_ready_o, cpu_req_ready_o, cpu_early_o, cpu_rsp_valid_o, mem_req_valid_o, mem_rsp_ready_o, alarm_o;
  logic [383:0] keys_i, first, second;
  logic [31:0] base_i, cpu_req_addr_i, mem_req_addr_o;
  logic [23:0] length_i;
  logic [2:0] mem_req_words_o;
  logic [511:0] cpu_rsp_data_o, cache;
  logic [639:0] mem_rsp_data_i;

  signed_code u_engine (.*);

  int left = 0;  // instructions of the block in the cache
  logic cached = 0, commit_ready_i = 0, open_ready_o, issue_ready_o, commit_valid_o;
  logic [31:0] commit_entry_o;

  verification_buffer #(.ENTRY_BITS(32)) u_buffer (
      .*,
      .open_valid_i (cpu_early_o && !cached),
      .open_block_i (cpu_req_addr_i[31:5]),
      .verified_i   (cpu_rsp_valid_o && cpu_rsp_ready_i),
      .issue_valid_i(left != 0),
      .issue_block_i(cpu_req_addr_i[31:5]),
      .issue_entry_i(cache[511-:32])
  );

  logic [127:0] image[1024];
  int file, cycles;
  logic [7:0] letter;

  logic [19:0] mode_and_block = 0;
  logic [31:0] offsets[16];
  for (genvar i = 0; i < 16; i++) begin : gen_layout
    image_layout u_layout (mode_and_block[19], mode_and_block[18:0] + 19'(i), offsets[i]);
  end

  task automatic try_every_block;
    int right = 0;
    for (int at = 0; at < 1 << 20; at += 16) begin
      int record = at >> 19 == 0 ? 48 : 80, slots = 4096 / record;
      {cycles, mode_and_block} = {32'd0, 20'(at)};
      @(negedge clk_i);
      for (int i = 0; i < 16; i++) begin
        int block = at % (1 << 19) + i;
        right += int'(offsets[i] == 128 + block / slots * 4096 + block % slots * record);
      end
    end
    $display("result offsets %h", right);
  endtask

  always #1 clk_i = !clk_i;

  always @(posedge clk_i) begin
    {mem_req_ready_i, cpu_rsp_ready_i, commit_ready_i} <= 3'($urandom);
    if (mem_rsp_valid_i && mem_rsp_ready_o) {mem_rsp_valid_i, mem_rsp_data_i} <= '0;
    if (!rst_i && mem_req_valid_o && mem_req_ready_i) begin
      mem_rsp_valid_i <= 1;
      for (int i = 0; i < 5; i++) begin
        mem_rsp_data_i[639-128*i-:128] <= i < mem_req_words_o ? image[mem_req_addr_o/16+i] : '1;
      end
    end
    if (cpu_req_valid_i) cached <= 0;
    if (rst_i) begin
      left <= 0;
    end else if ((cpu_early_o || cpu_rsp_valid_o) && !cached) begin
      {cached, cache} <= {1'b1, cpu_rsp_data_o};
      left <= double_i ? 16 : 8;
    end else if (left != 0 && issue_ready_o) begin
      $display("result issue %h", cache[511-:32]);
      cache <= cache << 32;
      left  <= left - 1;
    end
    if (!rst_i && cpu_rsp_valid_o && cpu_rsp_ready_i) $display("result block %h", cpu_rsp_data_o);
    if (!rst_i && commit_valid_o && commit_ready_i) $display("result commit %h", commit_entry_o);
    if (++cycles > 1000) $fatal(1, "the engine hangs");
  end

  initial begin
    file = $fopen("stimulus.txt", "r");
    while ($fscanf(file, " %c %h %h", letter, first, second) == 3) begin
      cycles = 0;
      if (letter == "B") begin
        image[first[13:4]] = second[127:0];
      end else if (letter == "L") begin
        try_every_block();
      end else if (letter == "K") begin
        {rst_i, keys_i} = {1'b1, first};
        {speculate_i, pmac_i, encrypted_i, double_i, base_i, length_i} = second[59:0];
        @(negedge clk_i) {rst_i, key_valid_i} = 2'b01;
        @(negedge clk_i) {key_valid_i, keys_i} = '0;
      end else begin
        {cpu_req_valid_i, cpu_req_addr_i} = {1'b1, first[31:0]};
        @(negedge clk_i) cpu_req_valid_i = 0;
        while (!alarm_o && (!cpu_req_ready_o || left != 0 || commit_valid_o)) @(negedge clk_i);
        if (alarm_o) repeat (40) @(negedge clk_i);
        if (alarm_o) $display("result alarm");
      end
    end
    $finish;
  end
endmodule
