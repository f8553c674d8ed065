// Key and expected tag reach no output, nor its timing. Plaintext reaches only the CPU's read data.
//
// `twin` is a second copy of the design. It has the same inputs but for the secret ones, and a MAC
// unit of its own, whose answers are tied to the first's only where an observer sees them anyway:
// ciphertexts, written tags, and whether a check passed. Then every outward wire must be equal in
// the two copies in every cycle, whether or not a valid signal goes with it.
//
// The CPU may see plaintext, so its read data is compared in the runs with `same_plaintext`. There
// the copies differ only in keys, expected tags and what the unit shows of its working.
// proofs/tag_check/key_paths.py declares the wires that depend on the design's structure.

`include "arbitrary_unit.svh"

arbitrary_mac #(
    .BITS      (TagBits + MacBits),
    .REGISTERED(MacHasDone)
) u_twin_arbitrary (
    .clk_i   (clk),
    .accept_i(mac_accept),
    .answer_o({twin_mac_tag, twin_mac_result})
);

// One handshake serves both copies, which is right as long as they ask alike.
assign {twin_mac_key_ready, twin_mac_ready, twin_mac_done} = {mac_key_ready, mac_ready, mac_done};

(* keep *) wire copies_differ = !rst && outward != twin_outward;
(* keep *) wire read_data_differs = !rst && same_plaintext && read_ports != twin_read_ports;

logic public_q, secrets_differed_q;
wire is_public = MacHasDone ? public_q : mac_public;

always_ff @(posedge clk) begin
  if (mac_accept) public_q <= mac_public;
  secrets_differed_q <= !rst && (secrets_differed_q || mac_seals && mac_data != twin_mac_data);
end

`AT_CHECK(twin_tag_at_check, TagBits, twin_mac_tag)
`AT_CHECK(public_line_differs, 1, is_public && mac_result != twin_mac_result)

always_comb begin
  if (!rst && mac_done && sealing) begin
    sealed_lines_agree : assume ({mac_tag, mac_result} == {twin_mac_tag, twin_mac_result});
  end
  if (checking) check_outcomes_agree : assume (check_fails == (twin_tag_at_check != offered_tag));

  // Counters steer the design, so they cannot be secret. Both copies seal the same ones, asserted
  // below, and so a line that passes its check holds the same ones.
  if (checking && !check_fails) authentic_public_lines_agree : assume (!public_line_differs);

  if (same_plaintext) begin
    plaintexts_agree : assume (
        cpu_write_data == twin_cpu_write_data && (!mac_done || mac_result == twin_mac_result));
    if (rst) old_plaintexts_agree : assume (keyless_registers == twin_keyless_registers);
  end

  // Registers hold anything until the reset has taken effect, but logic alone could show a key.
  if (rst && beside_key == twin_beside_key) begin
    reset_shows_no_key : assert (fed_by_key == twin_fed_by_key);
  end

  if (!rst) begin
    outward_wires_agree : assert (!copies_differ);
    read_data_shows_no_key_or_tag : assert (!read_data_differs);
    mac_is_used_at_the_same_times : assert (
        {mac_key_valid, mac_start, mac_done && mac_take} ==
        {twin_mac_key_valid, twin_mac_start, mac_done && twin_mac_take});
    if (IdleReadDataIsPublic && !cpu_release) begin
      read_data_is_blank_until_released : assert (cpu_read_data == twin_cpu_read_data);
    end
  end

  // Otherwise a secret could show in a check's outcome or a written tag, which are assumed equal.
  if (mac_accept) begin
    mac_requests_agree : assert (
        {mac_seal, mac_nonce, mac_public} == {twin_mac_seal, twin_mac_nonce, twin_mac_public});
    if (!mac_seal || mac_public || !MacEncrypts) begin
      public_messages_agree : assert (mac_data == twin_mac_data);
    end
    // A key that was sealed would come back as a plaintext, and those are assumed equal.
    if (KeyReachesMessage && same_plaintext) no_key_is_sealed : assert (mac_data == twin_mac_data);
  end

  if (!rst) begin
    expected_tags_differ : cover (check_fails && tag_at_check != twin_tag_at_check);
    the_same_plaintext_is_released : cover (same_plaintext && cpu_release);
    a_line_is_written : cover (mem_writes && (secrets_differed_q || !MacEncrypts));
  end
end
