// Memory protection between a CPU and untrusted memory: AES-GCM under a tree of counters.
//
// Level 0 holds the data lines. A line at level l > 0 is a node: the counters of its ARITY
// children, child 0 in the lowest bits. Levels 0 to LEVELS are in memory at {level, index}, each
// sealed under the IV {level (8 bits), index, counter}; the node above them, the root, is on chip.
// Counter 0 means never written and reads as zeros, so memory needs no initialising.
//
// A request walks down from the root and opens each line under the counter in its parent. A write
// then walks back up and seals each line under its counter plus one. Writes get no response.
//
// Lines and tags have their first byte in the top bits, as in the vectors of NIST SP 800-38D.
// Reset clears the counters, so each reset needs a key that was never used before.
module gcm_tree #(
    parameter  int BLOCKS       = 4,   // 16-byte blocks in a line
    parameter  int LEVELS       = 2,   // levels of nodes in memory
    parameter  int ARITY        = 8,   // counters in a node; a power of two
    parameter  int COUNTER_BITS = 64,
    localparam int LineBits     = 128 * BLOCKS,
    localparam int TagBits      = 128,
    localparam int ChildBits    = $clog2(ARITY),
    localparam int AddrBits     = ChildBits * (LEVELS + 1),
    localparam int LevelBits    = LEVELS > 0 ? $clog2(LEVELS + 1) : 1
) (
    input logic clk_i,
    input logic rst_i,  // synchronous

    // One key is taken after each reset.
    input  logic         key_valid_i,
    output logic         key_ready_o,
    input  logic [127:0] key_i,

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
    output logic [           TagBits-1:0] mem_req_tag_o,
    input  logic                          mem_rsp_valid_i,
    output logic                          mem_rsp_ready_o,
    input  logic [          LineBits-1:0] mem_rsp_data_i,
    input  logic [           TagBits-1:0] mem_rsp_tag_i,

    // A check failed or a counter is exhausted. Only reset clears it.
    output logic alarm_o
);
  localparam int IndexBits = 96 - 8 - COUNTER_BITS;

  // No tool-independent way to fail elaboration exists but to name a module that is missing.
  if (ARITY < 2 || ARITY != 1 << ChildBits || ARITY * COUNTER_BITS > LineBits) begin : gen_bad_arity
    ARITY_must_be_a_power_of_two_whose_counters_fit_a_line u_error ();
  end
  if (COUNTER_BITS < 1 || LEVELS < 0 || AddrBits > IndexBits) begin : gen_bad_iv
    address_and_counter_must_fit_88_bits_of_the_IV u_error ();
  end

  typedef enum logic [3:0] {
    AwaitKey,
    Idle,
    Fetch,    // going down: ask memory for the line
    Receive,
    Open,
    Check,
    Release,
    Seal,     // going up
    Collect,
    Store,
    Alarm
  } state_e;

  state_e state_d, state_q;
  logic write_q;
  logic [AddrBits-1:0] addr_q;
  logic [LevelBits-1:0] level_d, level_q;

  // The plaintext of each line on the request's path, from the data up to the root. Nothing from
  // memory enters it unchecked, and nothing is fetched twice, so a check cannot go stale.
  logic [(LEVELS+2)*LineBits-1:0] path_d, path_q;

  // The only registers that drive memory's data wires. They hold what memory sent or is about to
  // be sent, never a plaintext or the tag that a check expects.
  logic [LineBits-1:0] sealed_q;
  logic [ TagBits-1:0] tag_q;

  logic gcm_key_ready, gcm_req_ready, gcm_rsp_valid;
  logic [LineBits-1:0] gcm_data;
  logic [ TagBits-1:0] gcm_tag;

  // The line at the current level: its index, its plaintext, and its counter in its parent.
  logic [AddrBits-1:0] index;
  logic [LineBits-1:0] line;
  logic [COUNTER_BITS-1:0] counter, raised;
  logic exhausted;

  always_comb begin : select_level
    index = '0;
    line = '0;
    counter = '0;
    exhausted = 1'b0;
    for (int l = 0; l <= LEVELS; l++) begin
      if (level_q == LevelBits'(l)) begin
        index = addr_q >> (l * ChildBits);
        line  = path_q[l*LineBits+:LineBits];
      end
      for (int c = 0; c < ARITY; c++) begin
        if (addr_q[l*ChildBits+:ChildBits] == ChildBits'(c)) begin
          if (level_q == LevelBits'(l)) begin
            counter = path_q[(l+1)*LineBits+c*COUNTER_BITS+:COUNTER_BITS];
          end
          // A counter that wrapped would use an IV again, which gives away GCM's hash key.
          if (&path_q[(l+1)*LineBits+c*COUNTER_BITS+:COUNTER_BITS]) exhausted = 1'b1;
        end
      end
    end
  end

  assign raised = counter + 1'b1;

  logic accept, path_verified, unwritten, fetch, authentic, trust, raise;
  assign accept = state_q == Idle && cpu_req_valid_i;
  assign path_verified = write_q && level_q == '0;  // a write replaces its data line unread
  assign unwritten = counter == '0;
  assign fetch = state_q == Fetch && !path_verified && !unwritten;
  assign authentic = gcm_tag == tag_q;
  assign trust = state_q == Fetch ? !path_verified && unwritten
                                  : state_q == Check && gcm_rsp_valid && authentic;
  assign raise = state_q == Seal && gcm_req_ready;

  always_comb begin : control
    state_d = state_q;
    level_d = level_q;
    case (state_q)
      AwaitKey: if (key_valid_i && gcm_key_ready) state_d = Idle;
      Idle: begin
        level_d = LevelBits'(LEVELS);
        if (accept) state_d = Fetch;
      end
      Fetch: begin
        if (path_verified && exhausted) state_d = Alarm;
        else if (path_verified) state_d = Seal;
        else if (fetch && mem_req_ready_i) state_d = Receive;
      end
      Receive: if (mem_rsp_valid_i) state_d = Open;
      Open: if (gcm_req_ready) state_d = Check;
      Check: if (gcm_rsp_valid && !authentic) state_d = Alarm;
      Release: if (cpu_rsp_ready_i) state_d = Idle;
      Seal: if (raise) state_d = Collect;
      Collect: if (gcm_rsp_valid) state_d = Store;
      Store: begin
        if (mem_req_ready_i && level_q == LevelBits'(LEVELS)) begin
          state_d = Idle;
        end else if (mem_req_ready_i) begin
          state_d = Seal;
          level_d = level_q + 1'b1;
        end
      end
      default: state_d = Alarm;
    endcase
    if (trust && level_q == '0) begin
      state_d = Release;
    end else if (trust) begin
      state_d = Fetch;
      level_d = level_q - 1'b1;
    end
  end

  always_comb begin : update_path
    path_d = path_q;
    if (accept) path_d[0+:LineBits] = cpu_req_data_i;
    for (int l = 0; l <= LEVELS; l++) begin
      if (trust && level_q == LevelBits'(l)) begin
        path_d[l*LineBits+:LineBits] = state_q == Check ? gcm_data : '0;
      end
      for (int c = 0; c < ARITY; c++) begin
        if (raise && level_q == LevelBits'(l)
            && addr_q[l*ChildBits+:ChildBits] == ChildBits'(c)) begin
          path_d[(l+1)*LineBits+c*COUNTER_BITS+:COUNTER_BITS] = raised;
        end
      end
    end
  end

  always_ff @(posedge clk_i) begin : registers
    if (rst_i) begin
      state_q  <= AwaitKey;
      level_q  <= '0;
      write_q  <= 1'b0;
      addr_q   <= '0;
      path_q   <= '0;
      sealed_q <= '0;
      tag_q    <= '0;
    end else begin
      state_q <= state_d;
      level_q <= level_d;
      path_q  <= path_d;
      if (accept) begin
        write_q <= cpu_req_write_i;
        addr_q  <= cpu_req_addr_i;
      end
      if (state_q == Receive && mem_rsp_valid_i) begin
        sealed_q <= mem_rsp_data_i;
        tag_q    <= mem_rsp_tag_i;
      end else if (state_q == Collect && gcm_rsp_valid) begin
        sealed_q <= gcm_data;
        tag_q    <= gcm_tag;
      end
    end
  end

  // Level and index in the IV stop splicing; the counter stops replay.
  logic [95:0] iv;
  assign iv = {8'(level_q), IndexBits'(index), state_q == Seal ? raised : counter};

  logic awaiting_key, opening, gcm_req_valid, gcm_rsp_ready;
  assign awaiting_key = state_q == AwaitKey;
  assign opening = state_q == Open;
  assign gcm_req_valid = opening || state_q == Seal;
  assign gcm_rsp_ready = state_q == Check || state_q == Collect;

  gcm_line #(
      .BLOCKS(BLOCKS)
  ) u_gcm (
      .clk_i,
      .rst_i,
      .key_valid_i  (awaiting_key && key_valid_i),
      .key_ready_o  (gcm_key_ready),
      .key_i,
      .req_valid_i  (gcm_req_valid),
      .req_ready_o  (gcm_req_ready),
      .req_decrypt_i(opening),
      .req_iv_i     (iv),
      .req_data_i   (opening ? sealed_q : line),
      .rsp_valid_o  (gcm_rsp_valid),
      .rsp_ready_i  (gcm_rsp_ready),
      .rsp_data_o   (gcm_data),
      .rsp_tag_o    (gcm_tag)
  );

  assign key_ready_o = awaiting_key && gcm_key_ready;
  assign cpu_req_ready_o = state_q == Idle;
  assign cpu_rsp_valid_o = state_q == Release;
  assign cpu_rsp_data_o = cpu_rsp_valid_o ? path_q[0+:LineBits] : '0;
  assign mem_req_valid_o = fetch || state_q == Store;
  assign mem_req_write_o = state_q == Store;
  assign mem_req_addr_o = {level_q, index};
  assign mem_req_data_o = sealed_q;
  assign mem_req_tag_o = tag_q;
  assign mem_rsp_ready_o = state_q == Receive;
  assign alarm_o = state_q == Alarm;
endmodule
