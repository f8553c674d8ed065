// The pad that a channel gives is AES, under the key loaded since the last reset, of the IV that the
// channel has now. So it is never stale, half made or another channel's, and by `nonce` never used twice.
//
// The solver picks one key, channel, IV, block and slot. AES is some function at that point and at the hash
// key's, and anything elsewhere. Resets come at any time, each with any new key and IVs.

// Stands in for the RAM: it keeps the word at one address that the solver picks, and gives anything elsewhere.
module pad_ram #(
    parameter int WIDTH = 128, WORDS = 80
) (
    input  logic clk_i, write_i,
    input  logic [$clog2(WORDS)-1:0] write_address_i, read_address_i,
    input  logic [WIDTH-1:0] write_data_i,
    output logic [WIDTH-1:0] read_data_o
);
  (* anyconst *) logic [$clog2(WORDS)-1:0] address;
  (* anyseq *) logic [WIDTH-1:0] anything;
  logic [WIDTH-1:0] word_q;

  always_ff @(posedge clk_i) if (write_i && write_address_i == address) word_q <= write_data_i;
  assign read_data_o = read_address_i == address ? word_q : anything;

  wire [3*$clog2(WORDS)+WIDTH-1:0] seen = {address, read_address_i, write_address_i, word_q};
endmodule

module pad_pool_property #(
    parameter int BLOCKS = 4, CHANNEL_BITS = 4, POOL = 5,
    localparam int WordBits = 128, IvBits = 96, SlotBits = $clog2(POOL << CHANNEL_BITS),
    localparam int Channels = 1 << CHANNEL_BITS, LevelBits = $clog2(POOL + 1), BlockBits = $clog2(BLOCKS + 1)
) (
    input logic clk_i, rst_i, key_valid_i, pad_ready_i,
    input logic [WordBits-1:0] key_i,
    input logic [Channels*IvBits-1:0] ivs_i,
    input logic [CHANNEL_BITS-1:0] channel_i
);
  localparam logic [2:0] NoKey = 0, HashKey = 1, Choose = 2, Start = 3, Make = 4;

  logic key_ready_o, pad_valid_o;
  logic [WordBits*(BLOCKS+1)-1:0] pad_o;
  logic [WordBits-1:0] hash_key_o;

  pad_pool #(BLOCKS, CHANNEL_BITS, POOL) dut (.*);

  (* hierconn *) logic [255:0] \dut.u_aes.u_call.arguments_q ;
  (* hierconn *) logic [WordBits-1:0] \dut.aes_result , \dut.key_q ;
  (* hierconn *) logic \dut.aes_valid , \dut.pad_made ;
  (* hierconn *) logic [2:0] \dut.phase_q ;
  (* hierconn *) logic [Channels*LevelBits-1:0] \dut.heads_q , \dut.levels_q ;
  (* hierconn *) logic [CHANNEL_BITS-1:0] \dut.filling_q ;
  (* hierconn *) logic [BlockBits-1:0] \dut.block_q ;

  (* anyconst *) logic [WordBits-1:0] key, hash_key, pad;
  (* anyconst *) logic [CHANNEL_BITS-1:0] channel;
  (* anyconst *) logic [IvBits-1:0] iv;
  (* anyconst *) logic [BlockBits-1:0] block;

  (* anyseq *) logic [IvBits-1:0] first_iv;
  logic was_reset_q = 1'b0, keyed_q, has_key_q, offered_q;
  logic [IvBits-1:0] next_iv, next_iv_q;
  logic [WordBits-1:0] given;
  logic [LevelBits:0] takes_q;

  wire [(BLOCKS+1)*(3*SlotBits+WordBits)-1:0] rams;
  for (genvar b = 0; b <= BLOCKS; b++) begin : gen_ram
    assign rams[b*(3*SlotBits+WordBits)+:3*SlotBits+WordBits] = dut.gen_block[b].u_ram.seen;
  end

  // Of the RAM that holds the chosen block.
  logic [SlotBits-1:0] slot, read_slot, write_slot;
  logic [WordBits-1:0] stored;

  always_comb begin
    {next_iv, given, slot, read_slot, write_slot, stored} = '0;
    for (int b = 0; b <= BLOCKS; b++) begin
      if (block == b) {slot, read_slot, write_slot, stored} = rams[b*(3*SlotBits+WordBits)+:3*SlotBits+WordBits];
    end
    for (int c = 0; c < Channels; c++) if (channel == c) next_iv = ivs_i[IvBits*c+:IvBits];
    for (int b = 0; b <= BLOCKS; b++) if (block == b) given = pad_o[WordBits*(BLOCKS-b)+:WordBits];
  end

  wire loads = key_valid_i && key_ready_o;
  wire offers = pad_valid_o && channel_i == channel;
  (* keep *) wire takes = was_reset_q && offers && pad_ready_i;
  (* keep *) wire [IvBits-1:0] taken_iv = next_iv;
  wire [255:0] arguments = \dut.u_aes.u_call.arguments_q ;
  wire [LevelBits-1:0] level = \dut.levels_q [channel*LevelBits+:LevelBits];
  wire is_watched = has_key_q && next_iv == iv && read_slot == slot;
  wire fills = \dut.filling_q == channel;

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    keyed_q <= !rst_i && (keyed_q || loads);
    offered_q <= !rst_i && (offered_q || offers);
    if (loads) has_key_q <= key_i == key;
    next_iv_q <= keyed_q ? next_iv + takes : first_iv;
    takes_q <= rst_i ? '0 : takes_q + takes;
  end

  always_comb begin
    block_is_in_the_pad : assume (block <= BLOCKS);
    if (was_reset_q && keyed_q) iv_counts_the_pads_taken : assume (next_iv == next_iv_q);
    if (\dut.aes_valid && arguments == {key, 128'b0}) aes_of_zero : assume (\dut.aes_result == hash_key);
    if (\dut.aes_valid && arguments == {key, 96'(iv), 32'(block) + 32'd1}) aes_of_the_iv : assume (\dut.aes_result == pad);

    if (was_reset_q) begin
      one_key_for_each_reset : assert (key_ready_o == !keyed_q);
      if (offers) no_pad_before_the_key : assert (keyed_q);
      // GHASH goes on after its message has taken the last pad.
      if ((offers || offered_q) && has_key_q) hash_key_is_aes_of_zero : assert (hash_key_o == hash_key);
      if (offers && is_watched) pad_is_aes_of_the_iv : assert (given == pad);
      if (offers) reads_are_in_the_ram : assert (read_slot < Channels * POOL);
      if (fills && \dut.phase_q == Make) writes_are_in_the_ram : assert (write_slot < Channels * POOL);

      a_pool_is_full : cover (level == POOL);
      a_pad_is_taken_as_another_is_finished : cover (takes && fills && \dut.pad_made );
      a_slot_is_used_again : cover (takes && takes_q == POOL && is_watched && pad != 0);
    end
  end

`ifdef SIDELOCK_INDUCTION
  wire [2:0] phase = \dut.phase_q ;
  wire [LevelBits-1:0] head = \dut.heads_q [channel*LevelBits+:LevelBits];

  wire [IvBits-1:0] distance = iv - next_iv_q, iv_in_making = next_iv_q + IvBits'(level);

  // The slot that is so many pads after the head holds the pad of the IV that is as many after the next.
  wire [LevelBits-1:0] place = slot >> CHANNEL_BITS;
  wire [LevelBits-1:0] ahead = place >= head ? place - head : place + POOL - head;
  wire is_made = ahead < level || ahead == level && phase == Make && fills && \dut.block_q > block;
  wire is_the_pad = slot[CHANNEL_BITS-1:0] == channel && place < POOL && is_made && ahead == distance;

  always_comb begin
    if (was_reset_q) begin
      inv_phase : assert (phase <= Make && (phase < Start || \dut.block_q <= (phase == Make ? BLOCKS : 0)));
      inv_offered : assert (!offered_q || phase >= Choose);
      inv_ring : assert (head < POOL && level <= (phase < Choose ? 0 : phase > Choose && fills ? POOL - 1 : POOL));
      if (keyed_q && has_key_q) begin
        if (is_the_pad) inv_slot : assert (stored == pad);
        inv_key : assert (\dut.key_q == key && (phase == HashKey ? arguments == {key, 128'b0} : hash_key_o == hash_key));
        if (phase == Make && fills) inv_block : assert (arguments == {key, 96'(iv_in_making), 32'(\dut.block_q ) + 32'd1});
      end
    end
  end
`endif

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner: one reset, and the key at once.
  always_comb assume (rst_i == !was_reset_q && key_valid_i && key_i == key && key == 0);
`endif
endmodule
