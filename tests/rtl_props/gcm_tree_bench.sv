// Plays stimulus.txt to gcm_tree and prints every transaction. Each line is a letter and two hex
// fields: K key (reset, then load it), W address data, R address, and M data tag, which is memory's
// answer to the next read. With STALLS, memory and the CPU dawdle at random.
`include "gcm_tree.sv"

module gcm_tree_bench #(
    parameter int BLOCKS = 4,
    parameter int LEVELS = 2,
    parameter int ARITY = 8,
    parameter int COUNTER_BITS = 64,
    parameter int STALLS = 1
);
  localparam int LineBits = 128 * BLOCKS;
  localparam int AddrBits = $clog2(ARITY) * (LEVELS + 1);
  localparam int LevelBits = LEVELS > 0 ? $clog2(LEVELS + 1) : 1;

  logic clk_i = 0, rst_i = 1, key_valid_i = 0, cpu_req_valid_i = 0, cpu_req_write_i = 0;
  logic cpu_rsp_ready_i = 0, mem_req_ready_i = 0, mem_rsp_valid_i = 0;
  logic key_ready_o, cpu_req_ready_o, cpu_rsp_valid_o, alarm_o;
  logic mem_req_valid_o, mem_req_write_o, mem_rsp_ready_o;
  logic [127:0] key_i, mem_req_tag_o, mem_rsp_tag_i;
  logic [AddrBits-1:0] cpu_req_addr_i;
  logic [LevelBits+AddrBits-1:0] mem_req_addr_o;
  logic [LineBits-1:0] cpu_req_data_i, cpu_rsp_data_o, mem_req_data_o, mem_rsp_data_i;

  gcm_tree #(
      .BLOCKS(BLOCKS),
      .LEVELS(LEVELS),
      .ARITY(ARITY),
      .COUNTER_BITS(COUNTER_BITS)
  ) u_engine (
      .*
  );

  int file, cycles;
  logic [7:0] letter;
  logic [LineBits-1:0] first, second;
  logic more, owed = 0, key_taken, request_taken, answer_taken;

  task automatic next_line;
    more = $fscanf(file, " %c %h %h", letter, first, second) == 3;
  endtask

  function automatic logic willing();
    return STALLS == 0 || $urandom % 3 == 0;
  endfunction

  task automatic cycle;
    mem_req_ready_i = willing();
    cpu_rsp_ready_i = willing();
    if (owed && !mem_rsp_valid_i && willing()) begin
      next_line();
      if (letter != "M") $fatal(1, "the model made no such read");
      {mem_rsp_valid_i, mem_rsp_data_i, mem_rsp_tag_i} = {1'b1, first, second[127:0]};
    end
    #1;
    key_taken = key_valid_i && key_ready_o;
    request_taken = cpu_req_valid_i && cpu_req_ready_o;
    answer_taken = mem_rsp_valid_i && mem_rsp_ready_o;
    if (!rst_i && mem_req_valid_o && mem_req_ready_i) begin
      owed = !mem_req_write_o;
      if (owed) $display("result fetch %h", mem_req_addr_o);
      else $display("result store %h %h %h", mem_req_addr_o, mem_req_data_o, mem_req_tag_o);
    end
    if (!rst_i && cpu_rsp_valid_o && cpu_rsp_ready_i) $display("result data %h", cpu_rsp_data_o);
    clk_i = 1;
    #1 clk_i = 0;
    if (key_taken) {key_valid_i, key_i} = '0;
    if (request_taken) {cpu_req_valid_i, cpu_req_addr_i, cpu_req_data_i} = '0;
    if (answer_taken) {owed, mem_rsp_valid_i, mem_rsp_data_i, mem_rsp_tag_i} = '0;
    cycles++;
    if (cycles > 5000) $fatal(1, "the engine hangs");
  endtask

  initial begin
    file = $fopen("stimulus.txt", "r");
    next_line();
    while (more) begin
      cycles = 0;
      if (letter == "K") begin
        {rst_i, cpu_req_valid_i} = 2'b10;
        cycle();
        {rst_i, key_valid_i, key_i} = {2'b01, first[127:0]};
        while (key_valid_i) cycle();
      end else begin
        {cpu_req_valid_i, cpu_req_write_i} = {1'b1, letter == "W"};
        {cpu_req_addr_i, cpu_req_data_i} = {first[AddrBits-1:0], second};
        cycle();
        while ((cpu_req_valid_i || !cpu_req_ready_o) && !alarm_o) cycle();
        if (STALLS == 0) $display("result cycles %h", cycles);
        if (alarm_o) repeat (8) cycle();
        if (alarm_o) $display("result alarm");
      end
      next_line();
    end
    $finish;
  end
endmodule
