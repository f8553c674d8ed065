// A failed check raises the alarm, the alarm lasts, and nothing is released or written under it.

`include "arbitrary_unit.svh"

// Bit n is set from n + 1 cycles after the first failed check.
logic [AlarmWithin-1:0] failed_q;
always_ff @(posedge clk) failed_q <= rst ? '0 : failed_q | failed_q << 1 | check_fails;

always_comb begin
  if (!rst) begin
    if (failed_q[AlarmWithin-1]) a_failed_check_raises_the_alarm : assert (alarm);
    if (alarm_q) the_alarm_lasts : assert (alarm);
    if (alarm) nothing_leaves_under_the_alarm : assert (!data_leaves);

    a_request_meets_the_alarm : cover (alarm_q && failed_q[0] && cpu_valid);
    data_leaves_before_any_alarm : cover (data_leaves && !alarm);
  end
end
