// Follows the transactions on the CPU's bus, on memory's bus and at the MAC unit.

(* anyseq *) logic mac_stall;
logic mac_accept, mac_keyed, mac_busy, mac_delaying;

mac_handshake #(
    .HAS_KEY  (MacHasKey),
    .HAS_READY(MacHasReady),
    .HAS_DONE (MacHasDone)
) u_handshake (
    .clk_i      (clk),
    .rst_i      (rst),
    .stall_i    (mac_stall),
    .key_valid_i(mac_key_valid),
    .key_ready_o(mac_key_ready),
    .start_i    (mac_start),
    .ready_o    (mac_ready),
    .done_o     (mac_done),
    .take_i     (mac_take),
    .accept_o   (mac_accept),
    .keyed_o    (mac_keyed),
    .busy_o     (mac_busy),
    .delaying_o (mac_delaying)
);

// Kept, since a trace's table of transactions is read from them.
(* keep *) logic cpu_reads, cpu_writes, cpu_gets_data, mem_reads, mem_writes, mem_answers;
(* keep *) logic mac_seals, mac_opens, mac_answers, alarm_rises;

logic alarm_q, sealing_q;
logic [AddrBits-1:0] address_q;
logic [MemAddrBits-1:0] mem_address_q;
logic [TagBits-1:0] offered_tag_q;

assign cpu_reads = !rst && cpu_valid && cpu_ready && !cpu_write;
assign cpu_writes = !rst && cpu_valid && cpu_ready && cpu_write;
assign cpu_gets_data = !rst && cpu_release && cpu_take;
assign mem_reads = !rst && mem_valid && mem_ready && !mem_write;
assign mem_writes = !rst && mem_valid && mem_ready && mem_write;
assign mem_answers = !rst && mem_reply && mem_take;
assign mac_seals = mac_accept && mac_seal;
assign mac_opens = mac_accept && !mac_seal;
assign mac_answers = !rst && mac_done && mac_take;
assign alarm_rises = !rst && alarm && !alarm_q;

wire cpu_requests = cpu_reads || cpu_writes;
wire [TagBits-1:0] offered_tag = mem_answers ? mem_read_tag : offered_tag_q;
wire sealing = MacHasDone ? sealing_q : mac_seal;
wire checking = !rst && mac_done && !sealing;
wire check_fails = checking && mac_tag != offered_tag;

// Anything that leaves counts from the moment it is offered, taken or not.
wire data_leaves = cpu_release || mem_valid && mem_write;

always_ff @(posedge clk) begin
  reading_q   <= !rst && (cpu_reads || reading_q && !cpu_gets_data);
  writing     <= !rst && (cpu_requests ? cpu_write : writing);
  mem_waiting <= !rst && (mem_reads || mem_waiting && !mem_answers);
  alarm_q     <= !rst && alarm;
  if (cpu_requests) address_q <= cpu_address;
  if (mem_reads) mem_address_q <= mem_address;
  if (mem_answers) offered_tag_q <= mem_read_tag;
  if (mac_accept) sealing_q <= mac_seal;
end
