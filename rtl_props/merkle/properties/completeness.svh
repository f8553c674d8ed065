// With honest memory and bounded waits there is no alarm, and each request is answered in time.
//
// Only requests for the watched address are judged, so memory need only be honest about the two
// children of each hash on its path.

localparam int AnswerWithin = (6 * DEPTH + 9) * (Latency + 1);
`include "../../tag_check/answered.svh"

for (genvar l = 0; l < (DEPTH > 0 ? DEPTH : 1); l++) begin : gen_stored
  localparam int Bits = l == 0 ? DataBits : Word;
  for (genvar s = 0; s < 2; s++) begin : gen_side  // 0 is on the watched path, and 1 beside it
    wire [AddrBits-1:0] index = watched >> l ^ s;
    wire [MemAddrBits-1:0] address = {LevelBits'(l), index};
    logic valid;
    logic [Bits-1:0] value;

    always_ff @(posedge clk) begin
      if (rst) valid <= 1'b0;
      else if (mem_writes && mem_address == address) {valid, value} <= {1'b1, mem_write_data[Bits-1:0]};
    end

    always_comb begin
      if (mem_answers && mem_address_q == address && valid) assume (mem_read_data[Bits-1:0] == value);
    end
  end
end

always_comb if (judged) a_checked_line_is_released : cover (cpu_gets_data && cpu_read_data != 0);

`ifdef SIDELOCK_INDUCTION
// Memory holds the children of each remembered pair, but for the one that a write has reached.
for (genvar l = 0; l < Siblings; l++) begin : gen_level
  for (genvar s = 0; s < 2; s++) begin : gen_child
    wire [AddrBits-1:0] index = gen_stored[l].gen_side[s].index;
    wire mine = clearing || addr >> l == index;
    wire outbound = state == Store && level == l && (clearing ? addr >> l <= index : mine);
    wire exists = !clearing || renewed[l];
    wire fetched = state == Digest && checking && level == 0 && (addr ^ neighbour) == index;
    logic [Word-1:0] hash;

    if (l == 0) begin : gen_of_line
      wire [DataBits-1:0] line = gen_line[s].line;
      assign hash = gen_line[s].hash;
      always_comb begin
        if (!rst) begin
          assert (gen_line[s].valid == exists);
          if (exists) assert (line == (outbound ? data : gen_stored[0].gen_side[s].value));
          if (fetched) assert (message[DataBits-1:0] == line);
        end
      end
    end else begin : gen_of_pair
      assign hash = outbound ? node : gen_stored[l].gen_side[s].value;
      always_comb if (!rst && exists && s == 0) assert (hash == hashes[l*Word+:Word]);
    end

    // The last two only spare the solver from working out addresses again for each word that moves.
    wire [MemAddrBits-1:0] address = gen_stored[l].gen_side[s].address;
    wire is_read = l == 0 ? level == 0 && (addr ^ neighbour) == index : level == l + 1 && (addr >> l ^ 1) == index;
    always_comb begin
      if (!rst && exists && !outbound) assert (gen_stored[l].gen_side[s].valid);
      if (!rst && state == Store) assert ((mem_address == address) == (level == l && addr >> l == index));
      if (!rst && state == Receive) assert ((mem_address_q == address) == is_read);
    end

    if (l < DEPTH) begin : gen_link
      wire [2*Word-1:0] pair = pairs[(l+1)*2*Word+:2*Word];
      wire [Word-1:0] in_parent = index[0] ? pair[0+:Word] : pair[Word+:Word];
      wire rising = mine && renewed[l] && !renewed[l+1];
      wire has_sibling = updating || checking && (level > l + 1 || level == l + 1 && state >= Hash);

      always_comb begin
        if (!rst) begin
          if (rising) assert (node == hash);
          else if (known[l+1]) assert (in_parent == hash);
          if (has_sibling && on_path[l+1] && !mine) assert (siblings[l*Word+:Word] == hash);
          if (climbed[l] && on_path[0] && s == 0) assert (node == hash);
        end
      end
    end
  end
end

// Each state left to pass through takes one cycle and at most one wait.
logic [9:0] steps_left;
always_comb begin
  steps_left = 1;
  if (updating) steps_left = 3 * (DEPTH - level) + (Store + 1 - state);
  if (checking) begin
    steps_left = 3 * (DEPTH - level + (level == 0 && !neighbour)) + (write ? 3 * (DEPTH + 1) : 1)
        + (state == Fetch ? 3 : state == Digest ? 1 : 2);
  end
end

always_comb begin
  if (!rst) begin
    inv_wait : assert (waited_q <= Latency);
    inv_started : assert (started_q ? !clearing : (clearing || state == Idle) && cycles_q == 0);
    if (excused_q) inv_excused : assert (state == Alarm);
    if (active && !clearing) inv_time : assert (cycles_q + steps_left * (Latency + 1) <= AnswerWithin + waited_q);
  end
end
`endif
