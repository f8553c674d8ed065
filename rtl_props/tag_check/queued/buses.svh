// Follows buses on which several requests may be in flight, and a tag may come apart from its line.
// binding.svh has each bus's own requests and answers, from bus.svh.j2.

// Kept, since a trace's table of transactions is read from them.
(* keep *) logic cpu_gets_data, cpu_gets_error, mem_answers, alarm_rises;

logic alarm_q;
logic [AddrBits-1:0] last_written_address_q;

wire cpu_requests = cpu_reads || cpu_writes;
wire read_is_refused = cpu_read_reply && cpu_error;
wire write_is_refused = cpu_write_reply && cpu_write_error;
wire write_succeeds = cpu_write_reply && !cpu_write_error;

assign cpu_release = cpu_read_reply && !cpu_error;
assign cpu_gets_data = cpu_release && cpu_take;
assign cpu_gets_error = read_is_refused && cpu_take || write_is_refused && cpu_write_ends;
assign mem_answers = mem_read_reply && mem_take;
assign alarm_rises = !rst && alarm && !alarm_q;
assign reading_q = cpu_open_reads_valid[0];
assign mem_waiting = mem_owes;

// The oldest write that is not answered.
logic [cpu_lanes-1:0] oldest_gaps;
logic [DataBits-1:0] oldest_data;
logic [AddrBits-1:0] oldest_address;
assign {oldest_gaps, oldest_data, oldest_address} = cpu_open_writes_head;
wire [cpu_lanes-1:0] oldest_strobe = ~oldest_gaps;

// The write that the design is most likely at work on. It only steers the choice of slots.
wire [AddrBits-1:0] address_q = cpu_open_writes_valid[0] ? oldest_address : last_written_address_q;

// Anything that leaves counts when it is first offered. A protocol may forbid taking it back.
wire data_leaves = cpu_release && !release_is_held_q || mem_write_starts;

// Each cause of a wait is an input of the design or the solver's choice, so it can always end.
wire waits = cpu_delays || mem_delays || mac_delaying;

always_ff @(posedge clk) begin
  writing <= !rst && (cpu_requests ? cpu_writes : writing);
  alarm_q <= !rst && alarm;
  if (cpu_write_ends) last_written_address_q <= oldest_address;
end

if (Burst > 1) begin : gen_burst
  logic [BeatBits-1:0] read_q, written_q;
  always_ff @(posedge clk) begin
    read_q <= rst || mem_read_ends ? '0 : read_q + mem_answers;
    written_q <= rst || mem_writes && written_q == Burst - 1 ? '0 : written_q + mem_writes;
  end
  assign {mem_beat, mem_written_beat} = {read_q, written_q};
end else begin : gen_single
  assign {mem_beat, mem_written_beat} = '0;
end

`ifndef PROPERTY_COMPLETENESS
assign {mem_recalls, mem_recalled} = '0;
`endif

wire [LineBits-1:0] mem_written_line = {mem_write_tag, mem_written_data};
