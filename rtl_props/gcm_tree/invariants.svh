// Why gcm_tree is right: the helper assertions that make each tag-check property inductive.
// They are proved along with it, so a wrong one loses the proof and cannot make a false one.

localparam int Levels = dut.LEVELS;
localparam int Line = dut.LineBits;
localparam int Ctr = dut.COUNTER_BITS;
localparam int Child = dut.ChildBits;

wire [3:0] state = dut.state_q;
wire [dut.LevelBits-1:0] level = dut.level_q;
wire descending = state == dut.Fetch || state == dut.Receive || state == dut.Open
    || state == dut.Check;
wire ascending = state == dut.Seal || state == dut.Collect || state == dut.Store;
wire fetched = descending && state != dut.Fetch;
wire active = descending || ascending || state == dut.Release;

// The monitor and the engine agree on what is going on.
always_comb begin
  if (!rst) begin
    inv_state : assert (state <= dut.Alarm && level <= Levels);
    inv_key : assert (mac_keyed == (state != dut.AwaitKey));
    inv_mac_busy : assert (mac_busy == (state == dut.Check || state == dut.Collect));
    if (mac_busy) inv_direction : assert (sealing == (state == dut.Collect));
    inv_mem_waiting : assert (mem_waiting == (state == dut.Receive));
    if (mem_waiting) inv_mem_address : assert (mem_address_q == mem_address);
    if (state != dut.Alarm) inv_reading : assert (reading_q == (active && !dut.write_q));
    if (active) inv_address : assert (dut.addr_q == address_q);
    if (ascending) inv_ascent_writes : assert (dut.write_q);
    if (state == dut.Release) inv_release_reads : assert (!dut.write_q);
    if (fetched) inv_fetched : assert (!dut.path_verified && !dut.unwritten);
    if (state == dut.Open || state == dut.Check) inv_offered : assert (dut.tag_q == offered_tag_q);
    if (alarm_q) inv_alarm : assert (state == dut.Alarm);
  end
end

`ifdef PROPERTY_TAG_BITS
always_comb if (!rst && failed_q) inv_failed : assert (state == dut.Alarm);

`elsif PROPERTY_ALARM
always_comb if (!rst && failed_q != '0) inv_failed : assert (state == dut.Alarm);

`elsif PROPERTY_SECRECY
// The copies differ in the data line's plaintext and in nothing else.
always_comb begin
  if (!rst) begin
    inv_control : assert ({state, level, dut.write_q, dut.addr_q} ==
                          {twin.state_q, twin.level_q, twin.write_q, twin.addr_q});
    inv_bus : assert ({dut.sealed_q, dut.tag_q} == {twin.sealed_q, twin.tag_q});
    inv_nodes : assert (dut.path_q >> Line == twin.path_q >> Line);
    if (mac_busy) inv_public : assert (public_q == (level != '0));
  end
end

`else
`include "tree_invariants.svh"
`endif
