// Data released for an address is the last data written there, whatever memory returns.
// The solver picks the address, so one shadow copy stands for all of them.

(* anyconst *) logic [AddrBits-1:0] watched;

`include "ideal_unit.svh"
`include "last_written.svh"

// A design that rejects everything, or a memory that is not free to replay, would pass the above.
(* anyseq *) logic record;
logic recorded_q, stale_q, replayed_q;
logic [MemAddrBits-1:0] recorded_address_q;
logic [MemDataBits+TagBits-1:0] recorded_line_q;

always_ff @(posedge clk) begin
  if (rst) begin
    {recorded_q, stale_q, replayed_q} <= '0;
  end else if (mem_writes && !recorded_q) begin
    recorded_q         <= record;
    recorded_address_q <= mem_address;
    recorded_line_q    <= {mem_write_data, mem_write_tag};
  end else if (mem_writes && mem_address == recorded_address_q) begin
    stale_q <= mem_write_tag != recorded_line_q[TagBits-1:0];
  end else if (mem_answers) begin
    replayed_q <= stale_q && mem_address_q == recorded_address_q
        && {mem_read_data, mem_read_tag} == recorded_line_q;
  end
end

always_comb begin
  if (!rst) begin
    rewritten_data_is_read_back : cover (releases_watched && rewritten_q && shadow_q != '0);
    memory_replays_a_stale_line : cover (replayed_q);
    a_forgery_is_checked : cover (checking && mac_forged);
  end
end
