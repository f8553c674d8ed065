// With the real AES and multiplier, every handshake wire of gcm_line follows a timer that sees no key,
// IV, direction or data. A response comes LATENCY cycles after its request, and holds until taken.
module gcm_timing_property #(
    parameter int KEY_LATENCY = 7,
    parameter int LATENCY = 34
) (
    input logic clk_i, rst_i, key_valid_i, req_valid_i, req_decrypt_i, rsp_ready_i,
    input logic [127:0] key_i,
    input logic [95:0] req_iv_i,
    input logic [511:0] req_data_i
);
  logic key_ready_o, req_ready_o, rsp_valid_o;

  gcm_line u_line (.*, .rsp_data_o(), .rsp_tag_o());

  logic was_reset_q = 1'b0, keyed_q, active_q;
  logic [$clog2(LATENCY)-1:0] wait_q;

  wire idle = !active_q && wait_q == 0;

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    if (rst_i) {keyed_q, active_q, wait_q} <= '0;
    else if (wait_q != 0) wait_q <= wait_q - 1'b1;
    else if (active_q) active_q <= !rsp_ready_i;
    else if (key_valid_i) {keyed_q, wait_q} <= {1'b1, $bits(wait_q)'(KEY_LATENCY - 1)};
    else if (req_valid_i && keyed_q) {active_q, wait_q} <= {1'b1, $bits(wait_q)'(LATENCY - 1)};
  end

  always_comb begin
    if (was_reset_q) begin
      key_is_taken_when_idle : assert (key_ready_o == idle);
      request_is_taken_when_idle : assert (req_ready_o == (idle && keyed_q && !key_valid_i));
      response_comes_on_time : assert (rsp_valid_o == (active_q && wait_q == 0));
`ifdef SIDELOCK_INDUCTION
      timer_is_in_range : assert (wait_q < (active_q ? LATENCY : KEY_LATENCY) && (keyed_q || idle));
`endif
      response : cover (rsp_valid_o);
    end
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner: one reset, one key and one request.
  always_comb begin
    assume (rst_i == !was_reset_q && key_valid_i == !keyed_q && req_valid_i && !req_decrypt_i);
    assume (key_i == 0 && req_iv_i == 0 && req_data_i == 0);
  end
`endif
endmodule
