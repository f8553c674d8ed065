// Every tag bit is compared. After a mismatch in any bit, the requests then in flight do not all
// succeed. If there is at most one, nothing is released or written until the next comes.

`include "../arbitrary_unit.svh"

(* anyseq *) logic watch;  // so the solver may pick any mismatch
logic [CpuInFlight-1:0] reads_q, writes_q;  // a bit for each such request that is left
logic alone_q, passed_q;

wire starts = check_fails && watch;
wire [CpuInFlight-1:0] reads = starts ? cpu_open_reads_valid : reads_q;
wire [CpuInFlight-1:0] writes = starts ? cpu_open_writes_valid : writes_q;
wire is_alone = (cpu_open_reads_valid | cpu_open_writes_valid) <= 1'b1
    && !(cpu_open_reads_valid[0] && cpu_open_writes_valid[0]);
wire one_is_refused = reads[0] && read_is_refused || writes[0] && write_is_refused;
wire all_succeed = (reads[0] || writes[0])
    && reads >> cpu_release == '0 && writes >> write_succeeds == '0;

always_ff @(posedge clk) begin
  reads_q  <= rst || one_is_refused ? '0 : reads >> cpu_read_ends;
  writes_q <= rst || one_is_refused ? '0 : writes >> cpu_write_ends;
  alone_q  <= !rst && !cpu_requests && (alone_q || check_fails && is_alone);
  passed_q <= !rst && (passed_q || checking && !check_fails);
end

always_comb begin
  if (!rst) begin
    a_mismatch_stops_its_request : assert (!all_succeed);
    if (alone_q || check_fails && is_alone) nothing_leaves_after_a_mismatch : assert (!data_leaves);

    data_leaves_after_a_match : cover ((passed_q || checking) && data_leaves);
    tags_differ_in_the_lowest_bit_alone : cover (checking && (tag_at_check ^ offered_tag) == 1'b1);
  end
end
