// While no wait lasts more than `Latency` cycles, a request for the address `watched` raises no
// alarm and is answered within `AnswerWithin` cycles.

// Each cause of a wait is an input of the design or the solver's choice, so it can always end.
wire waits = mem_valid && !mem_ready || mem_waiting && !mem_reply || mac_delaying
    || cpu_release && !cpu_take;
wire idle = cpu_ready && !reading_q;

logic [$clog2(Latency+2)-1:0] waited_q;
logic [$clog2(AnswerWithin+2)-1:0] cycles_q;
logic started_q, excused_q;

// An alarm that came during a request for another address is for that address's proof to judge.
wire elsewhere = started_q && address_q != watched;
wire judged = !rst && !elsewhere && !excused_q;

always_ff @(posedge clk) begin
  waited_q  <= !rst && waits ? waited_q + 1'b1 : '0;
  cycles_q  <= rst || cpu_requests || idle || !started_q ? '0 : cycles_q + 1'b1;
  started_q <= !rst && (started_q || cpu_requests);
  excused_q <= !rst && (excused_q || alarm && elsewhere);
end

always_comb begin
  if (!rst && waits) waits_are_bounded : assume (waited_q < Latency);

  if (mem_reads || mem_writes) one_memory_access_at_a_time : assert (!mem_waiting || mem_answers);
  if (judged) begin
    no_false_alarm : assert (!alarm);
    answered_in_time : assert (cycles_q <= AnswerWithin);
  end
end
