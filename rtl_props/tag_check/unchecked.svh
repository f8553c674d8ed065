// No output that the manifest does not map shows memory's data before it has passed its check.
//
// `twin` is a second copy of the design, to which memory may give other data under the same tags.
// Where the two then check different messages, both checks fail. So whatever differs between them
// has passed no check. proofs/tag_check/unchecked.py asserts that each such output agrees.

`include "arbitrary_unit.svh"

logic [TagBits+MacBits-1:0] other_answer;
arbitrary_mac #(
    .BITS      (TagBits + MacBits),
    .REGISTERED(MacHasDone)
) u_twin_arbitrary (
    .clk_i   (clk),
    .accept_i(mac_accept),
    .answer_o(other_answer)
);

logic asked_otherwise_q;
wire asks_otherwise = {mac_nonce, mac_data} != {twin_mac_nonce, twin_mac_data};
wire asked_otherwise = MacHasDone ? asked_otherwise_q : asks_otherwise;
always_ff @(posedge clk) if (mac_accept) asked_otherwise_q <= asks_otherwise;

assign {twin_mac_key_ready, twin_mac_ready, twin_mac_done} = {mac_key_ready, mac_ready, mac_done};
assign {twin_mac_tag, twin_mac_result} = asked_otherwise ? other_answer : {mac_tag, mac_result};

`AT_CHECK(twin_tag_at_check, TagBits, twin_mac_tag)
`AT_CHECK(checks_other_data, 1, asked_otherwise)

always_comb begin
  memory_acts_alike : assume ({mem_ready, mem_reply} == {twin_mem_ready, twin_mem_reply});
  if (mem_tag_when) tags_agree : assume (mem_read_tag == twin_mem_read_tag);
  if (checking && checks_other_data) begin
    other_data_fails_its_check : assume (check_fails && twin_tag_at_check != offered_tag);
  end

  // One handshake serves both copies, which is right as long as they ask alike.
  if (!rst) unchecked_data_does_not_steer_the_unit : assert (mac_start == twin_mac_start);
  if (!rst) other_data_is_checked : cover (checking && checks_other_data);
end
