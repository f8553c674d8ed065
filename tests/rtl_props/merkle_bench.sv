// Plays stimulus.txt to merkle and prints every transaction. Each line is a letter and two hex fields:
// Z (reset), W address data, R address, and M data, which is memory's answer to the next read.
// Memory and the CPU dawdle at random.
`include "aes_hash.sv"
`include "merkle.sv"

module merkle_bench #(
    parameter int LINES = 64,
    parameter int WORDS = 4,
    parameter int DEPTH = 6
);
  logic clk_i = 0, rst_i = 1, cpu_req_valid_i = 0, cpu_req_write_i = 0, cpu_rsp_ready_i = 0;
  logic mem_req_ready_i = 0, mem_rsp_valid_i = 0;
  logic cpu_req_ready_o, cpu_rsp_valid_o, mem_req_valid_o, mem_req_write_o, mem_rsp_ready_o, alarm_o;
  logic [$clog2(LINES)-1:0] cpu_req_addr_i;
  logic [(DEPTH > 0 ? $clog2(DEPTH + 1) : 1)+$clog2(LINES)-1:0] mem_req_addr_o;
  logic [128*WORDS-1:0] cpu_req_data_i, cpu_rsp_data_o, mem_req_data_o, mem_rsp_data_i, first, second;

  merkle #(.LINES(LINES), .WORDS(WORDS), .DEPTH(DEPTH)) u_engine (.*);

  int file, cycles;
  logic [7:0] letter;
  logic owed = 0;

  function automatic logic next_line();
    if (file == 0) $fatal(1, "there is no stimulus");
    return $fscanf(file, " %c %h %h", letter, first, second) == 3;
  endfunction

  always #1 clk_i = !clk_i;

  always @(posedge clk_i) begin
    {mem_req_ready_i, cpu_rsp_ready_i} <= 2'($urandom);
    if (owed && !mem_rsp_valid_i && $urandom % 2 == 0) begin
      if (!next_line()) $fatal(1, "the stimulus has ended");
      if (letter != "M") $fatal(1, "the model made no such read");
      {mem_rsp_valid_i, mem_rsp_data_i} <= {1'b1, first};
    end
    if (mem_rsp_valid_i && mem_rsp_ready_o) {owed, mem_rsp_valid_i, mem_rsp_data_i} <= '0;
    if (!rst_i && mem_req_valid_o && mem_req_ready_i) begin
      owed <= !mem_req_write_o;
      if (mem_req_write_o) $display("result store %h %h", mem_req_addr_o, mem_req_data_o);
      else $display("result fetch %h", mem_req_addr_o);
    end
    if (!rst_i && cpu_rsp_valid_o && cpu_rsp_ready_i) $display("result data %h", cpu_rsp_data_o);
    if (++cycles > 5000) $fatal(1, "the engine hangs");
  end

  initial begin
    file = $fopen("stimulus.txt", "r");
    while (next_line()) begin
      cycles = 0;
      {rst_i, cpu_req_valid_i, cpu_req_write_i} = {letter == "Z", letter != "Z", letter == "W"};
      {cpu_req_addr_i, cpu_req_data_i} = {first[$clog2(LINES)-1:0], second};
      @(negedge clk_i) {rst_i, cpu_req_valid_i, cpu_req_addr_i, cpu_req_data_i} = '0;
      while (!cpu_req_ready_o && !alarm_o) @(negedge clk_i);
      if (alarm_o) repeat (8) @(negedge clk_i);
      if (alarm_o) $display("result alarm");
    end
    $finish;
  end
endmodule
