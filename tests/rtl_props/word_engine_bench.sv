// Plays stimulus.txt to toeplitz or signed_data, and prints every transfer. Each line is a letter
// and two hex fields: K keys (reset, then load them), W line data, R line, M word (memory's next
// answer) and E word (the next random value). Memory and the CPU dawdle at random.
`include "toeplitz.sv"
`include "circulant_multiplier.sv"
`include "signed_data.sv"

module word_engine_bench #(
    parameter int SIGNED = 0, REPAIRED = 1, LINES = 16, WORDS = 2, GROUP = 4, EPOCH_BITS = 64,
    parameter int PAGE_LINES = 4, NUMBERS_PER_WORD = 2, NUMBER_BITS = 16, ENCRYPTED = 0
);
  logic clk_i = 0, rst_i = 1, key_valid_i = 0, random_valid_i = 0, mem_rsp_valid_i = 0;
  logic cpu_req_valid_i = 0, cpu_req_write_i = 0, cpu_rsp_ready_i = 0, mem_req_ready_i = 0;
  logic key_ready_o, random_ready_o, cpu_req_ready_o, cpu_rsp_valid_o, alarm_o;
  logic mem_req_valid_o, mem_req_write_o, mem_rsp_ready_o;
  logic [128*(SIGNED ? 3 : REPAIRED + 1)-1:0] key_i;
  logic [127:0] random_i, mem_req_data_o, mem_rsp_data_i;
  logic [$clog2(LINES)-1:0] cpu_req_addr_i;
  logic [$clog2(LINES*WORDS)+2:0] mem_req_addr_o;
  logic [128*WORDS-1:0] cpu_req_data_i, cpu_rsp_data_o;

  if (SIGNED) begin : gen_signed
    assign random_ready_o = 0;
    signed_data #(REPAIRED, LINES, PAGE_LINES, NUMBERS_PER_WORD, NUMBER_BITS, ENCRYPTED, WORDS == 4) u (.*);
  end else begin : gen_toeplitz
    toeplitz #(REPAIRED, LINES, WORDS, GROUP, EPOCH_BITS) u (.*);
  end

  int file;
  logic [7:0] letter;
  logic [511:0] first, second;

  task automatic expect_line(input logic [7:0] wanted);
    if ($fscanf(file, " %c %h %h", letter, first, second) != 3 || letter != wanted) begin
      $fatal(1, "the model took no such input");
    end
  endtask

  task automatic cycle;
    {mem_req_ready_i, cpu_rsp_ready_i, mem_rsp_valid_i, random_valid_i} = 4'($urandom);
    {mem_rsp_data_i, random_i} = {8{$urandom}};
    if (!rst_i) begin
      if (mem_rsp_valid_i && mem_rsp_ready_o) expect_line("M");
      if (random_valid_i && random_ready_o) expect_line("E");
      if (mem_rsp_valid_i) mem_rsp_data_i = first[127:0];
      if (random_valid_i) random_i = first[127:0];
      if (cpu_rsp_valid_o && cpu_rsp_ready_i) $display("result data %h", cpu_rsp_data_o);
      if (mem_req_valid_o && mem_req_ready_i) begin
        $display("result access %h %h %h", mem_req_write_o, mem_req_addr_o, mem_req_data_o);
      end
    end
    #1 clk_i = 1;
    #1 clk_i = 0;
    {rst_i, key_valid_i, cpu_req_valid_i} = '0;
  endtask

  initial begin
    file = $fopen("stimulus.txt", "r");
    while ($fscanf(file, " %c %h %h", letter, first, second) == 3) begin
      if (letter == "K") begin
        {rst_i, key_i} = {1'b1, first[$bits(key_i)-1:0]};
        cycle();
        key_valid_i = 1;
      end else begin
        {cpu_req_valid_i, cpu_req_write_i} = {1'b1, letter == "W"};
        {cpu_req_addr_i, cpu_req_data_i} = {first[$clog2(LINES)-1:0], second[128*WORDS-1:0]};
      end
      cycle();
      for (int waited = 0; !cpu_req_ready_o && !alarm_o; waited++) begin
        if (waited > 20000) $fatal(1, "the engine hangs");
        cycle();
      end
      if (alarm_o) repeat (8) cycle();
      if (alarm_o) $display("result alarm");
    end
    $finish;
  end
endmodule
