// gcm_lanes answers requests in their order, each by a lane that was given that request and the
// latest key. The solver picks the request to follow.

// Stands in for a lane: it answers, after any delay, with the request itself.
module gcm_line #(
    parameter int BLOCKS = 4,
    parameter int ROUNDS_PER_CYCLE = 2,
    parameter bit SBOX_TABLE = 1,
    parameter int DIGIT = 32
) (
    input logic clk_i, rst_i, key_valid_i, req_valid_i, req_decrypt_i, rsp_ready_i,
    input logic [127:0] key_i,
    input logic [95:0] req_iv_i,
    input logic [128*BLOCKS-1:0] req_data_i,
    output logic key_ready_o, req_ready_o, rsp_valid_o,
    output logic [128*BLOCKS-1:0] rsp_data_o,
    output logic [127:0] rsp_tag_o
);
  (* anyseq *) logic stall;
  logic keyed_q, busy_q;
  logic [127:0] key_q;

  assign key_ready_o = !busy_q && !stall;
  assign req_ready_o = key_ready_o && keyed_q && !key_valid_i;
  assign rsp_valid_o = busy_q && !stall;

  always_ff @(posedge clk_i) begin
    if (key_valid_i && key_ready_o) {keyed_q, key_q} <= {1'b1, key_i};
    if (rsp_valid_o && rsp_ready_i) busy_q <= 1'b0;
    if (req_valid_i && req_ready_o) begin
      {busy_q, rsp_data_o, rsp_tag_o} <= {1'b1, req_data_i, 31'b0, req_decrypt_i, req_iv_i};
    end
    if (rst_i) {keyed_q, busy_q} <= '0;
  end
endmodule

module gcm_lanes_property #(
    parameter int LANES = 2
) (
    input logic clk_i, rst_i, key_valid_i, req_valid_i, req_decrypt_i, rsp_ready_i, follow_i,
    input logic [127:0] key_i, req_data_i,
    input logic [95:0] req_iv_i
);
  logic key_ready_o, req_ready_o, rsp_valid_o;
  logic [127:0] rsp_data_o, rsp_tag_o;

  gcm_lanes #(.LANES(LANES), .BLOCKS(1)) u_lanes (.*);

  wire take_key = key_valid_i && key_ready_o;
  wire take_request = req_valid_i && req_ready_o;
  wire take_response = rsp_valid_o && rsp_ready_i;

  logic was_reset_q = 1'b0, keyed_q, following_q;
  logic [$clog2(LANES+1)-1:0] open_q, ahead_q;  // requests in flight, and before the one followed
  logic [127:0] key_q;
  logic [255:0] expected_q;

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    open_q <= open_q + take_request - take_response;
    if (take_key) {keyed_q, key_q} <= {1'b1, key_i};
    if (following_q && take_response) {following_q, ahead_q} <= {ahead_q != 0, ahead_q - 1'b1};
    if (!following_q && take_request && follow_i) begin
      {following_q, ahead_q} <= {1'b1, open_q - take_response};
      expected_q <= {req_data_i, 31'b0, req_decrypt_i, req_iv_i};
    end
    if (rst_i) {keyed_q, following_q, open_q} <= '0;
  end

  // Flattening joins a hierconn wire to the design's wire of the same full name.
  (* hierconn *) logic [(LANES > 1 ? $clog2(LANES) : 1)-1:0] \u_lanes.req_lane_q , \u_lanes.rsp_lane_q ;
  wire [7:0] oldest = \u_lanes.rsp_lane_q ;
  logic [LANES-1:0] has_key, is_in_step;

  for (genvar i = 0; i < LANES; i++) begin : \u_lanes.gen_lane
    (* hierconn *) logic \u_line.keyed_q , \u_line.busy_q ;
    (* hierconn *) logic [127:0] \u_line.key_q , \u_line.rsp_data_o , \u_line.rsp_tag_o ;
    wire [7:0] place = i >= oldest ? i - oldest : i + LANES - oldest;
    assign has_key[i] = \u_line.keyed_q == keyed_q && (!keyed_q || \u_line.key_q == key_q);
    assign is_in_step[i] = \u_line.busy_q == (place < open_q)
        && (!following_q || place != ahead_q || {\u_line.rsp_data_o , \u_line.rsp_tag_o } == expected_q);
  end

  always_comb begin
    if (was_reset_q) begin
      every_lane_has_the_key : assert (&has_key);
      if (take_key) key_changes_when_empty : assert (open_q == 0 && !take_request);
      if (rsp_valid_o) no_response_without_a_request : assert (open_q != 0);
      if (rsp_valid_o && following_q && ahead_q == 0) responses_keep_order : assert (
          {rsp_data_o, rsp_tag_o} == expected_q);

`ifdef SIDELOCK_INDUCTION
      lanes_take_turns : assert (
          &is_in_step && oldest < LANES && open_q <= LANES && (!following_q || ahead_q < open_q)
          && \u_lanes.req_lane_q == (oldest + open_q < LANES ? oldest + open_q : oldest + open_q - LANES));
`endif

      every_lane_is_busy : cover (open_q == LANES);
      second_key : cover (take_key && keyed_q);
    end
  end
endmodule
