// gcm_line gives gcm one message for each request: its IV and direction, no associated data, and its
// blocks in order. The response is gcm's blocks in order with gcm's tag, and holds until it is taken.
module gcm_line_property #(
    parameter int BLOCKS = 4
) (
    input logic clk_i, rst_i, key_valid_i, req_valid_i, req_decrypt_i, rsp_ready_i,
    input logic [127:0] key_i,
    input logic [95:0] req_iv_i,
    input logic [128*BLOCKS-1:0] req_data_i
);
  localparam int LengthBits = $clog2(16 * BLOCKS + 1);

  logic key_ready_o, req_ready_o, rsp_valid_o;
  logic [128*BLOCKS-1:0] rsp_data_o;
  logic [127:0] rsp_tag_o;

  gcm_line #(.BLOCKS(BLOCKS)) u_line (.*);

  // Flattening joins a hierconn wire to the design's wire of the same full name.
  (* hierconn *) logic \u_line.u_gcm.take_key , \u_line.u_gcm.take_start , \u_line.u_gcm.take_block ;
  (* hierconn *) logic \u_line.u_gcm.start_decrypt_i , \u_line.u_gcm.tag_valid_o , \u_line.u_gcm.tag_ready_i ;
  (* hierconn *) logic [95:0] \u_line.u_gcm.start_iv_i ;
  (* hierconn *) logic [127:0] \u_line.u_gcm.key_i , \u_line.u_gcm.in_data_i ;
  (* hierconn *) logic [127:0] \u_line.u_gcm.out_data_o , \u_line.u_gcm.tag_o ;
  (* hierconn *) logic [LengthBits-1:0] \u_line.u_gcm.start_aad_bytes_i , \u_line.u_gcm.start_text_bytes_i ;
  (* hierconn *) logic [LengthBits-1:0] \u_line.u_gcm.text_bytes_q ;
  (* hierconn *) logic [LengthBits-5:0] \u_line.u_gcm.index_q ;
  (* hierconn *) logic [2:0] \u_line.u_gcm.phase_q ;

  wire take_request = req_valid_i && req_ready_o;
  wire [2:0] phase = \u_line.u_gcm.phase_q ;

  logic was_reset_q = 1'b0, active_q;
  logic [$clog2(BLOCKS+1)-1:0] done_q;  // blocks
  logic [128*BLOCKS-1:0] request_q, response_q;
  logic [BLOCKS-1:0] fed_in_order, rotated;

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    active_q <= !rst_i && (take_request || active_q && !(rsp_valid_o && rsp_ready_i));
    if (take_request) {done_q, request_q} <= {$bits(done_q)'(0), req_data_i};
    else if (\u_line.u_gcm.take_block ) done_q <= done_q + 1'b1;
  end

  for (genvar i = 0; i < BLOCKS; i++) begin : gen_block
    localparam int Top = 128 * (BLOCKS - i) - 1;
    logic [2*128*BLOCKS-1:0] queue;
    assign queue = {request_q, response_q} << 128 * i;
    assign fed_in_order[i] = done_q == i && \u_line.u_gcm.in_data_i == request_q[Top-:128];
    assign rotated[i] = done_q == i && rsp_data_o == queue[2*128*BLOCKS-1-:128*BLOCKS];
    always_ff @(posedge clk_i) begin
      if (\u_line.u_gcm.take_block && done_q == i) response_q[Top-:128] <= \u_line.u_gcm.out_data_o ;
    end
  end

  always_comb begin
    if (was_reset_q) begin
      key_is_passed_on : assert (
          \u_line.u_gcm.take_key == (key_valid_i && key_ready_o) && \u_line.u_gcm.key_i == key_i);
      a_message_for_each_request : assert (\u_line.u_gcm.take_start == take_request);
      if (take_request) message_is_the_request : assert (
          !active_q && \u_line.u_gcm.start_iv_i == req_iv_i
          && \u_line.u_gcm.start_decrypt_i == req_decrypt_i
          && \u_line.u_gcm.start_aad_bytes_i == 0 && \u_line.u_gcm.start_text_bytes_i == 16 * BLOCKS);
      if (\u_line.u_gcm.take_block ) blocks_go_in_order : assert (active_q && |fed_in_order);
      a_response_for_each_tag : assert (
          rsp_valid_o == \u_line.u_gcm.tag_valid_o && rsp_ready_i == \u_line.u_gcm.tag_ready_i );
      if (rsp_valid_o) response_is_the_output : assert (
          active_q && done_q == BLOCKS && rsp_data_o == response_q && rsp_tag_o == \u_line.u_gcm.tag_o );

`ifdef SIDELOCK_INDUCTION
      same_phase : assert (!active_q ? phase <= 2 : done_q == BLOCKS ? phase == 5 || phase == 6 : phase == 4);
      if (active_q && done_q == BLOCKS) line_is_done : assert (rsp_data_o == response_q);
      if (active_q && done_q != BLOCKS) line_rotates : assert (
          |rotated && \u_line.u_gcm.index_q == done_q && \u_line.u_gcm.text_bytes_q == 16 * BLOCKS);
`endif

      response : cover (rsp_valid_o && rsp_ready_i);
    end
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner: one reset, one key and small values.
  always_comb begin
    assume (rst_i == !was_reset_q && key_valid_i == (phase == 0) && req_valid_i);
    assume (key_i == 1 && req_iv_i == 2 && req_data_i == 3);
  end
`endif
endmodule
