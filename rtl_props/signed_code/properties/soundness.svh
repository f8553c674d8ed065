// A block released for an address is the one installed there, whatever memory returns. A block shown
// early is the one then checked. The alarm lasts, and nothing is released under it.

logic early_q;
logic [4*Word-1:0] early_data_q;
always_ff @(posedge clk) {early_q, early_data_q} <= {!rst && early, cpu_read_data};

always_comb begin
  if (checks_watched && !genuine) signature_is_not_guessed : assume (unit_tag != offered_q);
  // The real signer leaves the lower half of a single block unsigned, so the above would be untrue of it.
  if (checks_watched) only_signed_words_enter : assert ((unit_block & ~in_block) == 0);

  if (!rst) begin
    if (cpu_requests) one_read_at_a_time : assert (!reading_q);
    if (cpu_release || early) release_answers_a_read : assert (reading_q);
    if (cpu_release && serves_watched) begin
      released_block_is_installed : assert (installed && cpu_read_data == installed_text);
    end
    if (early) early_only_when_asked : assert (speculate_q);
    if (early_q && !alarm) early_block_stays : assert ((early || cpu_release) && cpu_read_data == early_data_q);
    if (!cpu_release && !early) read_data_is_blank_until_released : assert (cpu_read_data == 0);
    if (alarm_q) the_alarm_lasts : assert (alarm);
    if (alarm) nothing_leaves_under_the_alarm : assert (!cpu_release && !early);

    an_early_block_is_released : cover (cpu_release && serves_watched && early_q && cpu_read_data != 0);
    a_forgery_raises_the_alarm : cover (alarm && checks_watched && !genuine && offered_q == installed_signature);
`ifdef SIDELOCK_INDUCTION
    if (early_q) inv_early : assert (state >= Check && speculate_q && \dut.u_signer.shown_q );
    if (early_q && !alarm) inv_early_data : assert (early_data_q == unit_text);
`endif
  end
end
