// LANES copies of gcm_line behind the ports of one. Lines go to the lanes in turn, so up to LANES
// are in flight and responses keep the order of requests. A key goes to all lanes once they are empty.
module gcm_lanes #(
    parameter int LANES = 2,
    parameter int BLOCKS = 4,
    parameter int ROUNDS_PER_CYCLE = 2,
    parameter bit SBOX_TABLE = 1,
    parameter int DIGIT = 32
) (
    input logic clk_i,
    input logic rst_i,

    input  logic         key_valid_i,
    output logic         key_ready_o,
    input  logic [127:0] key_i,

    input  logic                  req_valid_i,
    output logic                  req_ready_o,
    input  logic                  req_decrypt_i,
    input  logic [          95:0] req_iv_i,
    input  logic [128*BLOCKS-1:0] req_data_i,

    output logic                  rsp_valid_o,
    input  logic                  rsp_ready_i,
    output logic [128*BLOCKS-1:0] rsp_data_o,
    output logic [         127:0] rsp_tag_o
);
  localparam int LaneBits = LANES > 1 ? $clog2(LANES) : 1;

  function automatic logic [LaneBits-1:0] after(input logic [LaneBits-1:0] lane);
    after = lane == LaneBits'(LANES - 1) ? '0 : lane + 1'b1;
  endfunction

  logic [LaneBits-1:0] req_lane_q, rsp_lane_q;
  logic [LANES-1:0] key_ready, req_ready, rsp_valid;
  logic [LANES*128*BLOCKS-1:0] rsp_data;
  logic [LANES*128-1:0] rsp_tag;

  for (genvar i = 0; i < LANES; i++) begin : gen_lane
    gcm_line #(
        .BLOCKS(BLOCKS),
        .ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE),
        .SBOX_TABLE(SBOX_TABLE),
        .DIGIT(DIGIT)
    ) u_line (
        .clk_i,
        .rst_i,
        .key_valid_i(key_valid_i && key_ready_o),
        .key_ready_o(key_ready[i]),
        .key_i,
        .req_valid_i(req_valid_i && !key_valid_i && req_lane_q == LaneBits'(i)),
        .req_ready_o(req_ready[i]),
        .req_decrypt_i,
        .req_iv_i,
        .req_data_i,
        .rsp_valid_o(rsp_valid[i]),
        .rsp_ready_i(rsp_ready_i && rsp_lane_q == LaneBits'(i)),
        .rsp_data_o (rsp_data[128*BLOCKS*i+:128*BLOCKS]),
        .rsp_tag_o  (rsp_tag[128*i+:128])
    );
  end

  // A waiting key holds back requests, or the lanes might never be empty together.
  assign key_ready_o = &key_ready;
  assign req_ready_o = req_ready[req_lane_q] && !key_valid_i;
  assign rsp_valid_o = rsp_valid[rsp_lane_q];
  assign rsp_data_o  = rsp_data[128*BLOCKS*rsp_lane_q+:128*BLOCKS];
  assign rsp_tag_o   = rsp_tag[128*rsp_lane_q+:128];

  always_ff @(posedge clk_i) begin : take_turns
    if (rst_i) begin
      req_lane_q <= '0;
      rsp_lane_q <= '0;
    end else begin
      if (req_valid_i && req_ready_o) req_lane_q <= after(req_lane_q);
      if (rsp_valid_o && rsp_ready_i) rsp_lane_q <= after(rsp_lane_q);
    end
  end
endmodule
