// Follows the transactions on the CPU's bus and on memory's bus.

// Kept, since a trace's table of transactions is read from them.
(* keep *) logic cpu_reads, cpu_writes, cpu_gets_data, mem_reads, mem_writes, mem_answers;
(* keep *) logic alarm_rises;

logic alarm_q;
logic [AddrBits-1:0] address_q;
logic [MemAddrBits-1:0] mem_address_q;

assign cpu_reads = !rst && cpu_valid && cpu_ready && !cpu_write;
assign cpu_writes = !rst && cpu_valid && cpu_ready && cpu_write;
assign cpu_gets_data = !rst && cpu_release && cpu_take;
assign mem_reads = !rst && mem_valid && mem_ready && !mem_write;
assign mem_writes = !rst && mem_valid && mem_ready && mem_write;
assign mem_answers = !rst && mem_reply && mem_take;
assign alarm_rises = !rst && alarm && !alarm_q;

wire cpu_requests = cpu_reads || cpu_writes;

// Anything that leaves counts from the moment it is offered, taken or not.
wire data_leaves = cpu_release || mem_valid && mem_write;

always_ff @(posedge clk) begin
  reading_q   <= !rst && (cpu_reads || reading_q && !cpu_gets_data);
  writing     <= !rst && (cpu_requests ? cpu_write : writing);
  mem_waiting <= !rst && (mem_reads || mem_waiting && !mem_answers);
  alarm_q     <= !rst && alarm;
  if (cpu_requests) address_q <= cpu_address;
  if (mem_reads) mem_address_q <= mem_address;
end
