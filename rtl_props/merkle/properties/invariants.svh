// Where the engine stands: the helper assertions that both properties share.

localparam logic [2:0] Idle = 0, Fetch = 1, Receive = 2, Hash = 3, Digest = 4, Store = 5;
localparam logic [2:0] Release = 6, Alarm = 7;
localparam int Siblings = DEPTH > 0 ? DEPTH : 1;

(* hierconn *) logic [2:0] \dut.state_q ;
(* hierconn *) logic \dut.write_q , \dut.neighbour_q ;
(* hierconn *) logic [DataBits-1:0] \dut.data_q ;
(* hierconn *) logic [Word-1:0] \dut.node_q ;
(* hierconn *) logic [2*Word-1:0] \dut.pair ;
(* hierconn *) logic [Siblings*Word-1:0] \dut.siblings_q ;
(* hierconn *) logic [(LINES>>DEPTH)*Word-1:0] \dut.roots_q ;

wire [2:0] state = \dut.state_q ;
wire write = \dut.write_q , neighbour = \dut.neighbour_q ;
wire [DataBits-1:0] data = \dut.data_q ;
wire [Word-1:0] node = \dut.node_q ;
wire [Siblings*Word-1:0] siblings = \dut.siblings_q ;

wire active = state != Idle && state != Alarm;
wire updating = !checking && (state == Hash || state == Digest || state == Store);

// Bit l: the write in flight has made its new hash of level l; the check holds its hash of level l.
logic [DEPTH:0] renewed, climbed;
for (genvar l = 0; l <= DEPTH; l++) begin : gen_progress
  assign renewed[l] = updating && (level > l || level == l && state == Store);
  assign climbed[l] = checking && (level == l + 1 || l == 0 && neighbour);
end

logic [Word-1:0] root;
always_comb begin
  root = '0;
  for (int r = 0; r < LINES >> DEPTH; r++) if (watched >> DEPTH == r) root = \dut.roots_q [r*Word+:Word];
end

always_comb begin
  if (!rst) begin
    inv_level : assert (level <= DEPTH && (state != Store || level < Siblings));
    if (checking) inv_checking : assert (level == 1 ? state == Hash || state == Digest
                                                    : state == Fetch || state == Receive || state == Digest);
    else inv_not_checking : assert (state != Fetch && state != Receive);
    if (neighbour) inv_neighbour : assert (checking && level == 0 && DEPTH > 0);
    if (clearing) inv_clearing : assert (updating && data == 0 && (state == Store ? addr >> level << level == addr : addr == 0));
    if (updating) inv_updating : assert (write);
    if (state == Release) inv_release : assert (!write);
    inv_busy : assert (\dut.u_hash.u_any.busy == (state == Digest));
    inv_mem_waiting : assert (mem_waiting == (state == Receive));
    if (mem_waiting) inv_mem_address : assert (mem_address_q == mem_address);
    if (state != Alarm) inv_reading : assert (reading_q == (active && !write));
    if (active && !clearing) inv_address : assert (addr == address_q);
    if (alarm_q) inv_alarm : assert (state == Alarm);

    if (state == Digest) inv_words : assert (words == (level == 0 ? WORDS : 2));
    if (state == Digest && level != 0) inv_pair : assert (message[2*Word-1:0] == \dut.pair );
    if (state == Digest && level == 0 && !neighbour && !(checking && write)) begin
      inv_line : assert (message[DataBits-1:0] == data);
    end
    inv_known : assert (known == (clearing ? renewed : {(DEPTH + 1) {1'b1}}));
    if (known[DEPTH]) inv_root : assert (root == hashes[DEPTH*Word+:Word]);
  end
end
