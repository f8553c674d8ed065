// With honest memory, bounded waits and counters not exhausted, there is no alarm, and no error but
// for a write of part of a word. While the CPU waits, the design takes or answers a request at
// least every `AnswerWithin` cycles.
//
// The solver picks an address. Each fault is charged to one request, and only those for that
// address are judged. That covers every first fault, and memory need only be honest about one line.

(* anyconst *) logic [AddrBits-1:0] watched;

`include "../ideal_unit.svh"

// Honest memory. It remembers every word in a search, and otherwise those that are written for
// `watched`. A word that it does not remember reads as anything.
localparam int LineWords = (MacBits + MemDataBits - 1) / MemDataBits + (TagIsApart ? Pieces : 0);
localparam int Words = LineWords * (Searching ? SearchSeals : 1);
localparam int MemLaneBits = MemDataBits / mem_lanes;

logic [Words-1:0] stored_valid, stored_here, is_read, answer_is_honest;
wire [Words-1:0] first_free = ~stored_valid & (stored_valid + 1'b1);
wire writes_watched = (cpu_writes && !cpu_open_writes_valid[0] ? oldest_address : address_q) == watched;
wire [Words-1:0] keep_word = stored_here == '0 && (Searching || writes_watched) ? first_free : '0;

logic [LineBits-1:0] strobed;
always_comb begin
  strobed = '1;
  for (int b = 0; b < MemDataBits; b++) strobed[b] = mem_written_strobe[b/MemLaneBits];
end

// As in soundness.svh, a line that is written in part is assumed and not put together.
(* anyseq *) logic [LineBits-1:0] patched;
wire is_whole = &mem_written_strobe;

for (genvar w = 0; w < Words; w++) begin : gen_stored
  logic valid_q;
  logic [MemAddrBits+BeatBits-1:0] place_q;
  logic [LineBits-1:0] line_q;

  assign stored_valid[w] = valid_q;
  assign stored_here[w] = valid_q && place_q == {mem_written_address, mem_written_beat};
  assign is_read[w] = valid_q && place_q == {mem_open_reads_head, mem_beat};
  assign answer_is_honest[w] = !is_read[w] || mem_read_line == line_q;

  wire [LineBits-1:0] line;
  if (w == 0) assign line = line_q;
  else assign line = is_read[w] ? line_q : gen_stored[w-1].line;

  always_ff @(posedge clk) begin
    if (rst) begin
      {valid_q, place_q, line_q} <= '0;
    end else if (mem_writes && (keep_word[w] || stored_here[w])) begin
      valid_q <= 1'b1;
      place_q <= {mem_written_address, mem_written_beat};
      line_q  <= is_whole ? mem_written_line : patched;
    end
  end

  always_comb begin
    if (mem_writes && !is_whole && (keep_word[w] || stored_here[w])) begin
      assume (((patched ^ mem_written_line) & strobed
               | (valid_q ? (patched ^ line_q) & ~strobed : '0)) == '0);
    end
  end
end

// On a protocol's bus these drive the read data, so that random runs meet the assumption below.
assign mem_recalls = mem_read_reply && mem_open_reads_any && is_read != '0;
assign mem_recalled = gen_stored[Words-1].line;

if (Searching) begin : gen_keep_every_write
  always_comb if (mem_writes) search_ends_with_a_full_memory : assume ((keep_word | stored_here) != '0);
end

// Memory may answer such a read with the old word or the new, and this model knows only the new.
logic races;
always_comb begin
  races = mem_reads && mem_writes && mem_address == mem_written_address;
  for (int e = 0; e < MemInFlight; e++) begin
    races |= mem_writes && mem_open_reads_valid[e] && !(e == 0 && mem_read_ends)
        && mem_open_reads_entries[e*MemAddrBits+:MemAddrBits] == mem_written_address;
    races |= MemIsSplit && mem_reads && mem_open_writes_valid[e] && !(e == 0 && mem_write_reply)
        && mem_open_writes_entries[e*MemAddrBits+:MemAddrBits] == mem_address;
  end
end

logic [$clog2(Latency+2)-1:0] waited_q;
logic [$clog2(AnswerWithin+2)-1:0] cycles_q;
logic [$bits(MaxWrites)-1:0] writes_q;
logic started_q, excused_q;

wire whole_write_is_refused = write_is_refused && &oldest_strobe;
wire is_refused = read_is_refused || whole_write_is_refused;
wire [AddrBits-1:0] charged = whole_write_is_refused ? oldest_address
    : reading_q || read_is_refused ? cpu_open_reads_head : address_q;
wire elsewhere = (started_q || cpu_owes || is_refused) && charged != watched;
wire judged = !rst && !elsewhere && !excused_q;
wire moves = cpu_requests || cpu_read_ends || cpu_write_ends;

always_ff @(posedge clk) begin
  waited_q  <= !rst && waits ? waited_q + 1'b1 : '0;
  cycles_q  <= rst || moves || !(cpu_asks || cpu_owes) ? '0 : cycles_q + 1'b1;
  writes_q  <= rst ? '0 : writes_q + cpu_writes;
  started_q <= !rst && (started_q || cpu_write_ends);
  excused_q <= !rst && (excused_q || (alarm || is_refused) && elsewhere);
end

always_comb begin
  if (!rst && waits) waits_are_bounded : assume (waited_q < Latency);
  if (mem_read_reply && mem_open_reads_any) memory_is_honest : assume (&answer_is_honest && !mem_error);
  if (mem_write_reply) memory_takes_each_write : assume (!mem_write_error);
  if (!rst && cpu_starts_write) counters_are_not_exhausted : assume (writes_q < MaxWrites);

  if (!rst) no_read_races_a_write : assert (!races);
  if (judged) begin
    no_false_alarm : assert (!alarm);
    no_false_error : assert (!is_refused);
    answered_in_time : assert (cycles_q <= AnswerWithin);
    a_checked_line_is_released : cover (cpu_gets_data && writes_q != '0 && cpu_read_data != '0);
  end
end
