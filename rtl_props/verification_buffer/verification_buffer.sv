// Run before verify: instructions of a block that is still being checked may execute, and wait here
// to commit. Those that follow them wait too, so all commit in order.
//
// The handshake on open_* says that a block's instructions are about to be used unchecked, and
// verified_i, in a later cycle, that this block has passed. A block that fails is never reported, so
// it holds up all that follows until reset. An instruction with nothing to wait for passes straight
// through. issue_entry_i is whatever committing needs, such as a register number and a value.
module verification_buffer #(
    parameter  int DEPTH      = 16,  // a power of two
    parameter  int BLOCK_BITS = 27,
    parameter  int ENTRY_BITS = 40,
    localparam int IndexBits  = $clog2(DEPTH)
) (
    input logic clk_i,
    input logic rst_i,  // synchronous

    input  logic                  open_valid_i,
    output logic                  open_ready_o,
    input  logic [BLOCK_BITS-1:0] open_block_i,
    input  logic                  verified_i,

    input  logic                  issue_valid_i,
    output logic                  issue_ready_o,
    input  logic [BLOCK_BITS-1:0] issue_block_i,  // where the instruction came from
    input  logic [ENTRY_BITS-1:0] issue_entry_i,

    output logic                  commit_valid_o,
    input  logic                  commit_ready_i,
    output logic [ENTRY_BITS-1:0] commit_entry_o
);
  if (DEPTH < 2 || DEPTH != 1 << IndexBits) begin : gen_bad_depth
    DEPTH_must_be_a_power_of_two u_error ();
  end

  logic open_q;
  logic [BLOCK_BITS-1:0] block_q;
  logic [IndexBits-1:0] head_q, tail;
  logic [IndexBits:0] count_q;
  logic [DEPTH-1:0] verified_q;
  logic [DEPTH*ENTRY_BITS-1:0] entries_q;

  logic opens, trusted, empty, issues, commits;
  assign opens = open_valid_i && open_ready_o;
  assign trusted = opens ? issue_block_i != open_block_i
                         : !open_q || verified_i || issue_block_i != block_q;
  assign empty = count_q == '0;
  assign issues = issue_valid_i && issue_ready_o;
  assign commits = commit_valid_o && commit_ready_i;
  assign tail = head_q + count_q[IndexBits-1:0];

  assign open_ready_o = !open_q;
  assign issue_ready_o = !count_q[IndexBits];
  assign commit_valid_o = empty ? issue_valid_i && trusted : verified_q[head_q];

  always_comb begin : select_head
    commit_entry_o = issue_entry_i;
    for (int i = 0; i < DEPTH; i++) begin
      if (!empty && head_q == IndexBits'(i)) commit_entry_o = entries_q[i*ENTRY_BITS+:ENTRY_BITS];
    end
  end

  always_ff @(posedge clk_i) begin : registers
    if (rst_i) begin
      {open_q, head_q, count_q} <= '0;
    end else begin
      open_q  <= open_q ? !verified_i : opens;
      head_q  <= head_q + IndexBits'(commits);
      count_q <= count_q + (IndexBits + 1)'(issues) - (IndexBits + 1)'(commits);
    end
    if (opens) block_q <= open_block_i;
    // One block is open at a time, so every entry that waits is waiting for this one.
    if (verified_i) verified_q <= '1;
    for (int i = 0; i < DEPTH; i++) begin
      if (issues && tail == IndexBits'(i)) begin
        {verified_q[i], entries_q[i*ENTRY_BITS+:ENTRY_BITS]} <= {trusted, issue_entry_i};
      end
    end
  end
endmodule
