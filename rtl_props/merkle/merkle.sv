// Memory integrity between a CPU and untrusted memory: a binary Merkle tree. Data is not hidden.
//
// A line's hash is at level 0, and a hash at level l covers two of level l - 1. Those of level DEPTH,
// the roots, are on chip, so DEPTH = 0 is the store-hash scheme. Memory holds the lines at {0, index}
// and the hashes of levels 1 to DEPTH - 1 at {level, index}, in the lowest word. Level 0 is not
// stored: a check hashes the neighbouring line instead.
//
// A request hashes its way up from the line and compares with the root. A write then does so again
// with the new line, storing as it goes, and gets no response. After reset the engine fills memory
// with the tree of zeros before it takes a request.
module merkle #(
    parameter  int LINES     = 64,  // a power of two
    parameter  int WORDS     = 4,   // 16-byte words in a line
    parameter  int DEPTH     = 6,
    parameter  int WORD_BITS = 128, // only a proof, with a stand-in for the hash, can narrow it
    localparam int LineBits  = WORD_BITS * WORDS,
    localparam int AddrBits  = $clog2(LINES),
    localparam int LevelBits = DEPTH > 0 ? $clog2(DEPTH + 1) : 1
) (
    input logic clk_i,
    input logic rst_i,  // synchronous

    input  logic                cpu_req_valid_i,
    output logic                cpu_req_ready_o,
    input  logic                cpu_req_write_i,
    input  logic [AddrBits-1:0] cpu_req_addr_i,   // counts lines
    input  logic [LineBits-1:0] cpu_req_data_i,
    output logic                cpu_rsp_valid_o,
    input  logic                cpu_rsp_ready_i,
    output logic [LineBits-1:0] cpu_rsp_data_o,

    output logic                          mem_req_valid_o,
    input  logic                          mem_req_ready_i,
    output logic                          mem_req_write_o,
    output logic [LevelBits+AddrBits-1:0] mem_req_addr_o,
    output logic [          LineBits-1:0] mem_req_data_o,
    input  logic                          mem_rsp_valid_i,
    output logic                          mem_rsp_ready_o,
    input  logic [          LineBits-1:0] mem_rsp_data_i,

    // A check failed. Only reset clears it.
    output logic alarm_o
);
  if (LINES < 2 || LINES != 1 << AddrBits || DEPTH < 0 || DEPTH > AddrBits) begin : gen_bad_shape
    LINES_must_be_a_power_of_two_and_at_least_2_to_the_DEPTH u_error ();
  end

  localparam int Roots = LINES >> DEPTH;
  localparam int Siblings = DEPTH > 0 ? DEPTH : 1;
  localparam int HashWords = WORDS > 2 ? WORDS : 2;
  localparam int CountBits = $clog2(HashWords + 1);
  localparam int MessageBits = WORD_BITS * HashWords;

  typedef enum logic [2:0] {
    Idle,
    Fetch,
    Receive,  // starts a hash of what memory sends
    Hash,     // starts a hash of what the engine holds
    Digest,
    Store,
    Release,
    Alarm
  } state_e;

  state_e state_d, state_q;
  logic write_q, clearing_q;
  logic checking_d, checking_q;  // the first pass of a request
  logic neighbour_d, neighbour_q;  // at level 0: this is the neighbouring line
  logic [LevelBits-1:0] level_d, level_q;  // of the hash in hand
  logic [AddrBits-1:0] addr_q;
  logic [LineBits-1:0] data_q;
  logic [WORD_BITS-1:0] node_q;  // the last hash on the path
  logic [Roots*WORD_BITS-1:0] roots_q;

  // The hashes beside the path. A write builds on those that it checked, and fetches none twice.
  logic [Siblings*WORD_BITS-1:0] siblings_q;

  logic hash_ready, hash_valid;
  logic [WORD_BITS-1:0] digest;

  logic [WORD_BITS-1:0] root, kept_sibling, sibling;
  logic on_the_right;

  always_comb begin : select
    root = '0;
    for (int r = 0; r < Roots; r++) begin
      if (addr_q >> DEPTH == AddrBits'(r)) root = roots_q[r*WORD_BITS+:WORD_BITS];
    end
    kept_sibling = '0;
    on_the_right = 1'b0;
    for (int l = 0; l < DEPTH; l++) begin
      if (level_q == LevelBits'(l + 1)) begin
        kept_sibling = siblings_q[l*WORD_BITS+:WORD_BITS];
        on_the_right = addr_q[l];
      end
    end
  end

  logic accept, receiving, received, hashed, stored, at_line, at_root, authentic, level_is_stored;
  logic [AddrBits-1:0] next_addr;
  assign accept = state_q == Idle && cpu_req_valid_i;
  assign receiving = state_q == Receive;
  assign received = mem_rsp_valid_i && mem_rsp_ready_o;
  assign hashed = state_q == Digest && hash_valid;
  assign stored = state_q == Store && mem_req_ready_i;
  assign at_line = level_q == '0;
  assign at_root = level_q == LevelBits'(DEPTH);
  assign authentic = digest == root;
  assign next_addr = addr_q + (AddrBits'(1) << level_q);
  assign level_is_stored = !clearing_q || next_addr == '0;

  always_comb begin : control
    state_d = state_q;
    level_d = level_q;
    checking_d = checking_q;
    neighbour_d = neighbour_q;
    case (state_q)
      Idle: begin
        level_d = '0;
        checking_d = accept;
        if (accept) state_d = Fetch;
      end
      Fetch: if (mem_req_ready_i) state_d = Receive;
      Receive: if (received) state_d = Digest;
      Hash: if (hash_ready) state_d = Digest;
      Digest: begin
        if (hashed && !checking_q) begin
          if (at_line || !at_root) state_d = Store;
          else state_d = Idle;
        end else if (hashed && !at_root) begin
          neighbour_d = at_line && !neighbour_q;
          if (!neighbour_d) level_d = level_q + 1'b1;
          if (neighbour_q) state_d = Hash;
          else state_d = Fetch;
        end else if (hashed) begin
          checking_d = 1'b0;
          level_d = '0;
          if (!authentic) state_d = Alarm;
          else if (write_q) state_d = Hash;
          else state_d = Release;
        end
      end
      Store: begin
        if (stored && level_is_stored && at_root) begin
          state_d = Idle;
        end else if (stored && level_is_stored) begin
          state_d = Hash;
          level_d = level_q + 1'b1;
        end
      end
      Release: if (cpu_rsp_ready_i) state_d = Idle;
      default: state_d = Alarm;
    endcase
  end

  always_ff @(posedge clk_i) begin : registers
    if (rst_i) begin
      state_q <= Hash;
      {clearing_q, write_q} <= '1;
      {checking_q, neighbour_q, level_q, addr_q, data_q} <= '0;
    end else begin
      state_q <= state_d;
      {checking_q, neighbour_q, level_q} <= {checking_d, neighbour_d, level_d};
      if (state_d == Idle) clearing_q <= 1'b0;
      if (accept) {write_q, addr_q, data_q} <= {cpu_req_write_i, cpu_req_addr_i, cpu_req_data_i};
      if (stored && clearing_q) addr_q <= next_addr;
      if (received && at_line && !neighbour_q && !write_q) data_q <= mem_rsp_data_i;
    end
  end

  always_ff @(posedge clk_i) begin : keep_hashes
    if (hashed && !neighbour_q) node_q <= digest;
    if (hashed && neighbour_q) siblings_q[0+:WORD_BITS] <= digest;
    for (int l = 1; l < DEPTH; l++) begin
      if (received && level_q == LevelBits'(l + 1)) siblings_q[l*WORD_BITS+:WORD_BITS] <= sibling;
    end
    for (int r = 0; r < Roots; r++) begin
      if (hashed && at_root && !checking_q && (clearing_q || addr_q >> DEPTH == AddrBits'(r))) begin
        roots_q[r*WORD_BITS+:WORD_BITS] <= digest;
      end
    end
  end

  // The order within each pair ties a line to its address, which stops splicing.
  logic [2*WORD_BITS-1:0] pair;
  logic [LineBits-1:0] line;
  assign sibling = receiving ? mem_rsp_data_i[WORD_BITS-1:0] : clearing_q ? node_q : kept_sibling;
  assign pair = on_the_right ? {sibling, node_q} : {node_q, sibling};
  assign line = receiving ? mem_rsp_data_i : data_q;

  logic hash_start, hash_take;
  assign hash_start = state_q == Hash || receiving && mem_rsp_valid_i;
  assign hash_take  = state_q == Digest;

  aes_hash #(
      .WORDS    (HashWords),
      .WORD_BITS(WORD_BITS)
  ) u_hash (
      .clk_i,
      .rst_i,
      .req_valid_i (hash_start),
      .req_ready_o (hash_ready),
      .req_words_i (at_line ? CountBits'(WORDS) : CountBits'(2)),
      .req_data_i  (at_line ? MessageBits'(line) : MessageBits'(pair)),
      .rsp_valid_o (hash_valid),
      .rsp_ready_i (hash_take),
      .rsp_digest_o(digest)
  );

  logic fetches_sibling, off_path;
  logic [LevelBits-1:0] mem_level;
  assign fetches_sibling = checking_q && !at_line;
  assign off_path = fetches_sibling || neighbour_q;
  assign mem_level = fetches_sibling ? level_q - 1'b1 : level_q;

  assign cpu_req_ready_o = state_q == Idle;
  assign cpu_rsp_valid_o = state_q == Release;
  assign cpu_rsp_data_o = cpu_rsp_valid_o ? data_q : '0;
  assign mem_req_valid_o = state_q == Fetch || state_q == Store;
  assign mem_req_write_o = state_q == Store;
  assign mem_req_addr_o = {mem_level, addr_q >> mem_level ^ AddrBits'(off_path)};
  assign mem_req_data_o = at_line ? data_q : LineBits'(node_q);
  assign mem_rsp_ready_o = receiving && hash_ready;
  assign alarm_o = state_q == Alarm;
endmodule
