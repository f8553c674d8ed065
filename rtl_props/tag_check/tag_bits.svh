// Every tag bit is compared: once the computed tag differs from memory's in any bit, the request
// releases nothing and writes nothing.

`include "arbitrary_unit.svh"

logic failed_q, passed_q;

always_ff @(posedge clk) begin
  failed_q <= !rst && !cpu_requests && (failed_q || check_fails);
  passed_q <= !rst && !cpu_requests && (passed_q || checking && !check_fails);
end

always_comb begin
  if (!rst && (failed_q || check_fails)) nothing_leaves_after_a_mismatch : assert (!data_leaves);
  if (!rst) begin
    data_leaves_after_a_match : cover ((passed_q || checking) && data_leaves);
    tags_differ_in_the_lowest_bit_alone : cover (checking && (mac_tag ^ offered_tag) == 1'b1);
  end
end
