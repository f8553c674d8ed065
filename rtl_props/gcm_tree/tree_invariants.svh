// The argument for the tree, along the path of one address. Slot l of the ideal MAC follows the
// latest seal of that path's line at level l, and the line's parent always holds that seal's
// counter. So a check under the parent's counter passes for that seal alone.

`ifdef PROPERTY_NONCE
// Any address below the line that the watched nonce names will do.
wire [7:0] nonce_level = watched_nonce[95:88];
wire [AddrBits-1:0] watched = watched_nonce[Ctr+:AddrBits] << nonce_level * Child;
wire names_a_line = nonce_level <= Levels
    && watched_nonce[87:Ctr] == watched >> nonce_level * Child;
always_comb if (!rst && nonce_used_q) inv_nonce_names_a_line : assert (names_a_line);
`endif

// The engine has that path's line at this level verified, and has not sealed it again.
logic [Levels+1:0] held;
assign held[Levels+1] = 1'b1;

for (genvar l = 0; l <= Levels; l++) begin : gen_level
  wire [AddrBits-1:0] index = watched >> l * Child;
  wire [95-Ctr:0] place = {8'(l), (88 - Ctr)'(index)};
  assign keep_seal[l] = mac_nonce[95:Ctr] == place;

  wire valid = sealed_valid[l];
  wire [95:0] nonce = sealed_nonces[l*96+:96];
  wire [Ctr-1:0] counter = valid ? nonce[Ctr-1:0] : '0;
  wire [Line-1:0] plaintext = valid ? sealed_plaintexts[l*Line+:Line] : '0;

  // Where the request in flight stands with regard to this line.
  wire on_path = dut.addr_q >> l * Child == index;
  wire here = on_path && level == l;
  wire unsealed = descending || ascending && (level < l || level == l && state == dut.Seal);
  assign held[l] = on_path && unsealed && (ascending || level < l);

  // This line's counter according to the engine's copy of its parent, and to the parent's seal.
  wire [Line-1:0] parent = dut.path_q[(l+1)*Line+:Line];
  logic [Line-1:0] sealed_parent;
  if (l == Levels) begin : gen_root
    assign sealed_parent = parent;
  end else begin : gen_node
    assign sealed_parent = sealed_valid[l+1] ? sealed_plaintexts[(l+1)*Line+:Line] : '0;
  end

  logic [Ctr-1:0] in_engine, in_seal;
  always_comb begin
    {in_engine, in_seal} = '0;
    for (int c = 0; c < dut.ARITY; c++) begin
      if (index[Child-1:0] == c) begin
        in_engine = parent[c*Ctr+:Ctr];
        in_seal   = sealed_parent[c*Ctr+:Ctr];
      end
    end
  end

  always_comb begin
    if (!rst) begin
      if (valid) assert (nonce[95:Ctr] == place && counter != '0);
      if (held[l+1]) assert (in_engine == counter);
      if (!(held[l+1] && ascending)) assert (in_seal == counter);
      if (held[l] && ascending) assert (!(&counter));
      if (here && state == dut.Check) assert (mac_forged || mac_result == plaintext);
    end
  end

`ifdef PROPERTY_SOUNDNESS
  // The last data written is in the latest seal, or in the engine on its way there.
  if (l == 0) begin : gen_data
    wire pending = on_path && dut.write_q && unsealed;
    wire releasing = on_path && state == dut.Release;
    always_comb begin
      if (!rst && state != dut.Alarm) begin
        if (!pending) assert (plaintext == shadow_q);
        if (pending || releasing) assert (dut.path_q[Line-1:0] == shadow_q);
      end
    end
  end

`elsif PROPERTY_NONCE
  // Counters only rise.
  wire used_here = nonce_used_q && watched_nonce[95:Ctr] == place;
  always_comb if (!rst && used_here) assert (watched_nonce[Ctr-1:0] <= counter);

`elsif PROPERTY_COMPLETENESS
  // The latest seal is in memory, or on its way there or back.
  wire [MemAddrBits-1:0] address = {dut.LevelBits'(l), index};
  wire [LineBits-1:0] line = {sealed_ciphertexts[l*Line+:Line], sealed_tags[l*TagBits+:TagBits]};
  wire outbound = here && (state == dut.Collect || state == dut.Store);
  wire on_the_bus = here && (state == dut.Store || state == dut.Open);
  wire stored = stored_valid[l] && stored_lines[l*LineBits+:LineBits] == line;
  assign keep_write[l] = mem_address == address;

  always_comb begin
    if (!rst) begin
      if (stored_valid[l]) assert (stored_addresses[l*MemAddrBits+:MemAddrBits] == address);
      if (valid && !outbound) assert (stored);
      if (here && state == dut.Collect) assert ({mac_result, mac_tag} == line);
      if (on_the_bus) assert ({dut.sealed_q, dut.tag_q} == line);
      if (here && state == dut.Check) assert (mac_tag == dut.tag_q);
      assert (dut.write_q && unsealed ? counter < writes_q : counter <= writes_q);
    end
  end
`endif
end

`ifdef PROPERTY_COMPLETENESS
// Each state left to pass through takes one cycle and at most one wait.
logic [15:0] steps_left;
always_comb begin
  steps_left = dut.write_q ? 3 * Levels : 1;
  if (descending) steps_left += 4 * (level + 1) - (state - dut.Fetch);
  if (ascending) steps_left = 3 * (Levels - level + 1) - (state - dut.Seal);
end

wire on_schedule = cycles_q + steps_left * (Latency + 1) <= AnswerWithin + waited_q;

always_comb begin
  if (!rst) begin
    inv_wait : assert (waited_q <= Latency);
    inv_started : assert (started_q || !active && state != dut.Alarm && cycles_q == '0);
    if (state == dut.AwaitKey) inv_unstarted : assert (!started_q);
    if (excused_q) inv_excused : assert (state == dut.Alarm);
    if (active) inv_time : assert (on_schedule);
  end
end
`endif
