// The argument for the tree, along the path of one address. Slot l of the ideal MAC follows the
// latest seal of that path's line at level l, and the line's parent always holds that seal's
// counter. So a check under the parent's counter passes for that seal alone.

`ifdef PROPERTY_NONCE
// Any address below the line that the watched nonce names will do.
wire [7:0] nonce_level = watched_nonce[95:88];
wire [AddrBits-1:0] watched = watched_nonce[Ctr+:AddrBits] << nonce_level * Child;
`endif

logic [Levels+1:0] on_path;  // the request shares its line at this level with `watched`
logic [Levels+1:0] held;  // the engine has that line verified, and has not sealed it again
logic [Levels:0] level_holds, nonce_bound_holds, memory_holds, count_holds;

assign on_path[Levels+1] = 1'b1;
assign held[Levels+1] = 1'b1;

for (genvar l = 0; l <= Levels; l++) begin : gen_level
  wire [AddrBits-1:0] index = watched >> l * Child;
  wire [95-Ctr:0] place = {8'(l), (88 - Ctr)'(index)};

  wire valid = sealed_valid[l];
  wire [95:0] nonce = sealed_nonces[l*96+:96];
  wire [Ctr-1:0] counter = valid ? nonce[Ctr-1:0] : '0;
  wire [Line-1:0] plaintext = valid ? sealed_plaintexts[l*Line+:Line] : '0;

  wire here = on_path[l] && level == l;
  wire unsealed = descending || ascending && (level < l || level == l && state == dut.Seal);
  assign on_path[l] = dut.addr_q >> l * Child == index;
  assign held[l] = on_path[l] && unsealed && (ascending || level < l);
  assign keep_seal[l] = mac_nonce[95:Ctr] == place;

  // This line's counter according to the engine's copy of its parent, and to the parent's seal.
  wire [Line-1:0] parent = dut.path_q[(l+1)*Line+:Line];
  logic [Line-1:0] sealed_parent;
  if (l == Levels) begin : gen_root
    assign sealed_parent = parent;
  end else begin : gen_node
    assign sealed_parent = sealed_valid[l+1] ? sealed_plaintexts[(l+1)*Line+:Line] : '0;
  end

  logic [Ctr-1:0] in_engine, in_seal, requested;
  always_comb begin
    {in_engine, in_seal, requested} = '0;
    for (int c = 0; c < dut.ARITY; c++) begin
      if (index[Child-1:0] == c) {in_engine, in_seal} = {parent[c*Ctr+:Ctr], sealed_parent[c*Ctr+:Ctr]};
    end
  end

  always_comb begin
    if (!rst) begin
      if (valid) assert (nonce[95:Ctr] == place && counter != '0);
      if (held[l+1]) assert (in_engine == counter);
      if (!(held[l+1] && ascending)) assert (in_seal == counter);
      if (on_path[l] && ascending && unsealed) assert (!(&counter));
      if (here && state == dut.Check) assert (mac_forged || mac_result == plaintext);
    end
  end

`ifdef PROPERTY_SOUNDNESS
  if (l == 0) begin : gen_data
    wire pending = on_path[0] && dut.write_q && unsealed;
    always_comb begin
      if (!rst && state != dut.Alarm) begin
        if (!pending) assert (plaintext == shadow_q);
        if (pending || on_path[0] && state == dut.Release) assert (dut.path_q[Line-1:0] == shadow_q);
      end
    end
  end

`elsif PROPERTY_NONCE
  always_comb begin
    if (!rst && nonce_used_q && watched_nonce[95:Ctr] == place) assert (watched_nonce[Ctr-1:0] <= counter);
  end

`elsif PROPERTY_COMPLETENESS
  // The latest seal is in memory, or on its way there or back.
  wire [dut.LevelBits+AddrBits-1:0] address = {dut.LevelBits'(l), index};
  wire [Line+TagBits-1:0] line = {sealed_ciphertexts[l*Line+:Line], sealed_tags[l*TagBits+:TagBits]};
  wire outbound = here && (state == dut.Collect || state == dut.Store);
  assign keep_write[l] = mem_address == address;

  always_comb begin
    if (!rst) begin
      if (stored_valid[l]) assert (stored_addresses[l*MemAddrBits+:MemAddrBits] == address);
      if (valid && !outbound) assert (stored_valid[l] && stored_lines[l*LineBits+:LineBits] == line);
      if (here && state == dut.Collect) assert ({mac_result, mac_tag} == line);
      if (here && (state == dut.Store || state == dut.Open)) assert ({dut.sealed_q, dut.tag_q} == line);
      if (here && state == dut.Check) assert (mac_tag == dut.tag_q);
      assert (dut.write_q && unsealed ? counter < writes_q : counter <= writes_q);
    end
  end
`endif
end

`ifdef PROPERTY_NONCE
// A nonce that names no line is never used.
always_comb if (!rst && nonce_used_q) inv_named : assert (nonce_level <= Levels && watched_nonce[87:Ctr] == watched >> nonce_level * Child);

`elsif PROPERTY_COMPLETENESS
// Each state left to pass through takes one cycle and at most one wait.
logic [15:0] steps_left;
always_comb begin
  case (state)
    dut.Fetch, dut.Receive, dut.Open, dut.Check:
    steps_left = 4 * level + (dut.write_q ? 3 * Levels : 1) + 4 - (state - dut.Fetch);
    dut.Seal, dut.Collect, dut.Store: steps_left = 3 * (Levels - level) + 3 - (state - dut.Seal);
    dut.Release: steps_left = 1;
    default: steps_left = 0;
  endcase
end

always_comb begin
  if (!rst) begin
    inv_wait : assert (waited_q <= Latency);
    inv_started : assert (started_q || !active && state != dut.Alarm && cycles_q == '0);
    if (state == dut.AwaitKey) inv_unstarted : assert (!started_q);
    if (excused_q) inv_excused : assert (state == dut.Alarm);
    if (active) inv_time : assert (cycles_q + steps_left * (Latency + 1) <= AnswerWithin + waited_q);
  end
end
`endif
