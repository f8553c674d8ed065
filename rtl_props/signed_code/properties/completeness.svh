// With honest memory and bounded waits, a request within the image raises no alarm and is answered in
// time. It asks memory for its own block, at the offset that image_layout gives.

localparam int AnswerWithin = 4 * (Latency + 1);
wire mac_delaying = \dut.u_signer.u_any.delaying ;
`include "../../tag_check/answered.svh"

always_comb begin
  if (cpu_requests && cpu_address == watched) request_is_in_the_image : assume (installed);
  if (mem_answers && serves_watched) memory_is_honest : assume (
      (mem_read_data[Word+:4*Word] & in_block) == installed_block && sent_signature == installed_signature);

  if (mem_reads && serves_watched) the_right_record_is_read : assert (
      \dut.u_layout.block_i == distance >> (double_q ? 6 : 5) && \dut.u_layout.double_i == double_q
      && mem_address == \dut.u_layout.offset_o && mem_words == (double_q ? 5 : 3));

  if (judged) begin
    a_single_block_is_released : cover (cpu_gets_data && !double_q);
    a_double_block_is_released : cover (cpu_gets_data && double_q);
  end

`ifdef SIDELOCK_INDUCTION
  if (!rst) begin
    inv_wait : assert (waited_q <= Latency);
    inv_started : assert (started_q ? state != AwaitKey : state <= Idle && cycles_q == 0);
    if (excused_q) inv_excused : assert (state == Alarm);
    if (active) inv_time : assert (cycles_q <= 10'(state - Fetch) * (Latency + 1) + waited_q);
    if (serves_watched && active) inv_in_image : assert (installed);
    if (serves_watched && state == Check) inv_genuine : assert (genuine && offered_q == installed_signature);
  end
`endif
end
