// Follows one instruction, which the solver picks, from its issue to its commit. Commits are matched
// to issues by counting, so a lost, repeated or reordered one shows too.
module verification_buffer_property #(
    parameter int DEPTH      = 16,
    parameter int BLOCK_BITS = 27,
    parameter int ENTRY_BITS = 40,
    parameter int Latency    = 200
) (
    input logic clk_i, open_valid_i, verified_i, issue_valid_i, commit_ready_i, pick,
    input logic [BLOCK_BITS-1:0] open_block_i, issue_block_i,
    input logic [ENTRY_BITS-1:0] issue_entry_i
);
  localparam int IndexBits = $clog2(DEPTH);

  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  logic open_ready_o, issue_ready_o, commit_valid_o;
  (* keep *) logic [ENTRY_BITS-1:0] commit_entry_o;

  verification_buffer #(.DEPTH(DEPTH), .BLOCK_BITS(BLOCK_BITS), .ENTRY_BITS(ENTRY_BITS)) dut (.*);

  (* keep *) wire opens = !rst_i && open_valid_i && open_ready_o;
  (* keep *) wire issues = !rst_i && issue_valid_i && issue_ready_o;
  (* keep *) wire commits = !rst_i && commit_valid_o && commit_ready_i;

  logic checking_q, following_q, unverified_q, waited_q;
  logic [BLOCK_BITS-1:0] block_q;
  logic [ENTRY_BITS-1:0] entry_q;
  logic [IndexBits:0] inside_q, ahead_q;

  // The block under check in this cycle, and the followed instruction, which may be issuing now.
  wire checking = opens || checking_q && !verified_i;
  wire [BLOCK_BITS-1:0] block = opens ? open_block_i : block_q;
  wire follows = issues && pick && !following_q;
  wire unverified = follows ? checking && issue_block_i == block : unverified_q && !verified_i;
  wire [IndexBits:0] ahead = follows ? inside_q : ahead_q;
  wire [ENTRY_BITS-1:0] entry = follows ? issue_entry_i : entry_q;
  wire is_next = !rst_i && (follows || following_q) && ahead == 0;

  always_ff @(posedge clk_i) begin
    checking_q <= !rst_i && checking;
    following_q <= !rst_i && (follows || following_q) && !(is_next && commits);
    inside_q <= rst_i ? '0 : inside_q + issues - commits;
    waited_q <= follows ? unverified : waited_q;
    {block_q, entry_q, unverified_q} <= {block, entry, unverified};
    ahead_q <= ahead - commits;
  end

  (* hierconn *) logic \dut.open_q ;
  (* hierconn *) logic [BLOCK_BITS-1:0] \dut.block_q ;
  (* hierconn *) logic [IndexBits-1:0] \dut.head_q ;
  (* hierconn *) logic [IndexBits:0] \dut.count_q ;
  (* hierconn *) logic [DEPTH-1:0] \dut.verified_q ;
  (* hierconn *) logic [DEPTH*ENTRY_BITS-1:0] \dut.entries_q ;

`ifdef SIDELOCK_INDUCTION
  always_comb begin
    if (!rst_i) begin
      inv_count : assert (\dut.count_q == inside_q && inside_q <= DEPTH && (!following_q || ahead_q < inside_q));
      inv_block : assert (\dut.open_q == checking_q && (!checking_q || \dut.block_q == block_q));
    end
  end
`endif

`ifdef PROPERTY_SAFETY
  always_comb begin
    if (!rst_i) begin
      if (opens) one_block_is_open_at_a_time : assert (!checking_q);
      if (commit_valid_o) only_what_was_issued_commits : assert (inside_q != 0 || issues);
      if (commit_valid_o && is_next) begin
        no_commit_before_verification : assert (!unverified);
        commits_are_in_order : assert (commit_entry_o == entry);
      end
      an_unverified_instruction_commits_later : cover (commits && is_next && following_q && waited_q);
      the_buffer_fills : cover (inside_q == DEPTH && following_q && unverified);
    end
  end

`ifdef SIDELOCK_INDUCTION
  for (genvar i = 0; i < DEPTH; i++) begin : gen_entry
    always_comb begin
      if (!rst_i && following_q && IndexBits'(\dut.head_q + ahead_q) == i) begin
        assert (\dut.entries_q [i*ENTRY_BITS+:ENTRY_BITS] == entry_q && !(unverified_q && \dut.verified_q [i]));
      end
    end
  end
`endif

`else
  // Cycles that the open block has taken, and those in which the followed instruction could have moved.
  logic [$clog2(Latency+DEPTH+2):0] check_cycles_q, cycles_q;
  always_ff @(posedge clk_i) begin
    check_cycles_q <= checking_q ? check_cycles_q + 1'b1 : '0;
    cycles_q <= following_q ? cycles_q + commit_ready_i : '0;
  end

  always_comb begin
    if (!rst_i) begin
      if (checking_q && !verified_i) checks_are_bounded : assume (check_cycles_q + 1 < Latency);
      if (following_q) commits_in_time : assert (cycles_q < Latency + DEPTH);
      issue_waits_only_when_full : assert (issue_ready_o == (inside_q < DEPTH));
      open_waits_only_for_a_check : assert (open_ready_o == !checking_q);
      if (follows && is_next && !unverified) verified_code_is_not_delayed : assert (commit_valid_o);
      a_held_instruction_commits : cover (following_q && is_next && commits && cycles_q > 2);
    end
  end

`ifdef SIDELOCK_INDUCTION
  // While the followed instruction or one ahead of it waits, the open block's own bound holds for it.
  logic [DEPTH-1:0] waiting, blocking;
  for (genvar i = 0; i < DEPTH; i++) begin : gen_entry
    wire [IndexBits-1:0] position = i - \dut.head_q ;
    assign waiting[i] = position < inside_q && !\dut.verified_q [i];
    assign blocking[i] = waiting[i] && position <= ahead_q;
  end

  always_comb begin
    if (!rst_i) begin
      if (waiting != 0) inv_waiting : assert (checking_q);
      if (checking_q) inv_check : assert (check_cycles_q < Latency);
      if (following_q && blocking != 0) inv_blocked : assert (cycles_q <= check_cycles_q);
      if (following_q) inv_time : assert (cycles_q + ahead_q + 32'd0 < Latency + DEPTH);
    end
  end
`endif
`endif
endmodule
