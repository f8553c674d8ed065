// With honest memory, bounded waits and counters not exhausted, there is no alarm and each request
// is answered within `AnswerWithin` cycles.
//
// The solver picks an address, and only requests for it are judged. A first false alarm comes
// during some request, so that covers them all, and memory need only be honest about a few lines.

(* anyconst *) logic [AddrBits-1:0] watched;

`include "ideal_unit.svh"

// Honest memory. Like the ideal MAC it remembers every write in a search, and in induction those
// that the invariants pick with `keep_write`. A line that it does not remember reads as anything.
localparam int LineBits = MemDataBits + TagBits;

logic [Slots-1:0] keep_write, stored_valid, stored_here, first_free;
logic [Slots*MemAddrBits-1:0] stored_addresses;
logic [Slots*LineBits-1:0] stored_lines;  // each is {data, tag}
logic [Slots-1:0] answer_is_honest;

assign first_free = ~stored_valid & (stored_valid + 1'b1);
if (Searching) begin : gen_keep_every_write
  assign keep_write = stored_here == '0 ? first_free : '0;
  always_comb begin
    if (mem_writes) search_ends_with_a_full_memory : assume ((keep_write | stored_here) != '0);
  end
end else if (!InvariantsKeep) begin : gen_keep_unaided
`ifdef SIDELOCK_CHOOSES_SLOTS
  // The write that follows a kept seal.
  logic kept_q;
  always_ff @(posedge clk) kept_q <= !rst && (mac_seals ? keep_seal : kept_q);
  assign keep_write = !MacHasDone && mac_seals ? keep_seal : kept_q;
`else
  assign keep_write = '0;
`endif
end

for (genvar s = 0; s < Slots; s++) begin : gen_stored
  wire [MemAddrBits-1:0] address = stored_addresses[s*MemAddrBits+:MemAddrBits];
  assign stored_here[s] = stored_valid[s] && address == mem_address;
  assign answer_is_honest[s] = !stored_valid[s] || address != mem_address_q
      || {mem_read_data, mem_read_tag} == stored_lines[s*LineBits+:LineBits];

  always_ff @(posedge clk) begin
    if (rst) begin
      stored_valid[s] <= 1'b0;
    end else if (mem_writes && (keep_write[s] || stored_here[s])) begin
      stored_valid[s] <= 1'b1;
      stored_addresses[s*MemAddrBits+:MemAddrBits] <= mem_address;
      stored_lines[s*LineBits+:LineBits] <= {mem_write_data, mem_write_tag};
    end
  end
end

`include "answered.svh"

logic [$bits(MaxWrites)-1:0] writes_q;
always_ff @(posedge clk) writes_q <= rst ? '0 : writes_q + cpu_writes;

always_comb begin
  if (mem_answers) memory_is_honest : assume (mem_waiting && &answer_is_honest);
  if (!rst && cpu_valid && cpu_write) counters_are_not_exhausted : assume (writes_q < MaxWrites);
  if (judged) begin
    a_checked_line_is_released : cover (cpu_gets_data && writes_q != '0 && cpu_read_data != '0);
  end
end
