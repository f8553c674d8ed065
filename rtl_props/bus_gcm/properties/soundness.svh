// A message that b delivers is the one that a sealed under the same IV, whatever the bus does. By
// `nonce`, the n-th delivered on a channel is then the n-th sent. So a spoofed, replayed or reordered
// message fails its check, as does the one after a drop. The alarm then lasts, and nothing leaves.

(* keep *) wire sends = a.sends, receives = b.receives, delivers = b.delivers;
(* keep *) wire transmits = !rst_i && a.tx_valid_o && a.tx_ready_i;
(* keep *) wire [Word+LineBits-1:0] sent = {Word'(a.send_process_i), a.send_data_i};
(* keep *) wire [Word+LineBits-1:0] delivered = {Word'(b.deliver_process_o), b.deliver_data_o};
(* keep *) wire [PROCESS_BITS+LineBits+Word-1:0] transmitted = {a.tx_process_o, a.tx_data_o, a.tx_tag_o};
(* keep *) wire [PROCESS_BITS+LineBits+Word-1:0] received = {b.rx_process_i, b.rx_data_i, b.rx_tag_i};

// The ideal cipher, for one IV that the solver picks. By `nonce` it seals once at most, and in one
// unit, which a stands for. Under any other IV every forgery may succeed.
(* anyconst *) logic [95:0] watched_iv;
logic sealed_q, failed_q;
logic [Word-1:0] aad_q, tag_q;
logic [LineBits-1:0] plaintext_q, ciphertext_q;
logic [Word+LineBits-1:0] last_sent_q;

wire seals_watched = a.seals && a.iv == watched_iv;
wire opens_watched = b.busy && b.opening && b.iv == watched_iv;
wire genuine = sealed_q && {b.aad, b.text} == {aad_q, ciphertext_q};
wire mismatch = b.busy && b.opening && b.tag != b.offered_tag_q;

always_ff @(posedge clk_i) begin
  sealed_q <= !rst_i && (sealed_q || seals_watched);
  failed_q <= mismatch && b.answering;
  last_sent_q <= sent;
  if (seals_watched && !sealed_q) {aad_q, plaintext_q, ciphertext_q, tag_q} <= {a.aad, a.text, a.result, a.tag};
end

always_comb begin
  if (opens_watched && b.started_q) begin
    if (genuine) sealed_message_opens : assume ({b.result, b.tag} == {plaintext_q, tag_q});
    else tag_is_not_guessed : assume (b.tag != b.offered_tag_q);
  end

  if (a.seals) sealed_message_is_the_one_sent : assert ({a.aad, a.text} == last_sent_q);
  if (!rst_i) begin
    if (b.deliver_valid_o) delivery_follows_a_match : assert (b.busy && b.opening && !mismatch);
    else data_is_blank_until_delivered : assert (b.deliver_data_o == 0);
    if (b.deliver_valid_o && opens_watched) begin
      delivered_message_is_the_one_sealed : assert (sealed_q && delivered == {aad_q, plaintext_q});
    end
    cipher_gets_the_key : assert (b.cipher_key == b.key_i);
    if (failed_q) a_failed_check_raises_the_alarm : assert (b.alarm_o);
    if (b.alarm_q) the_alarm_lasts : assert (b.alarm_o);
    if (b.alarm_o) nothing_leaves_under_the_alarm : assert (!b.deliver_valid_o && !b.tx_valid_o);

`ifdef SIDELOCK_INDUCTION
    if (b.state == Check || b.state == Deliver) inv_process : assert (b.aad == b.deliver_process_o);
    if (opens_watched && !b.started_q && !mismatch) begin
      inv_opened : assert (sealed_q && {b.aad, b.result} == {aad_q, plaintext_q});
    end
    if (b.state == Deliver) inv_settled : assert (!b.started_q);
`endif
  end
end

// A unit that rejects everything, or a bus that cannot replay or drop, would pass the above.
logic transmitted_q, passed_on_q;
logic [95:0] sealed_iv_q, last_iv_q, passed_iv_q;
logic [PROCESS_BITS+LineBits+Word-1:0] last_transmitted_q;

always_ff @(posedge clk_i) begin
  transmitted_q <= !rst_i && (transmitted_q || transmits);
  if (a.seals) sealed_iv_q <= a.iv;
  if (transmits) {last_iv_q, last_transmitted_q} <= {sealed_iv_q, transmitted};
  if (receives) {passed_iv_q, passed_on_q} <= {last_iv_q, transmitted_q && received == last_transmitted_q};
end

wire checks_a_real_one = opens_watched && passed_on_q && watched_iv[95:1] == passed_iv_q[95:1];

always_comb begin
  a_message_is_delivered : cover (checks_a_real_one && delivers);
  a_replay_raises_the_alarm : cover (checks_a_real_one && b.alarm_o && watched_iv[0] > passed_iv_q[0]);
  a_drop_raises_the_alarm : cover (checks_a_real_one && b.alarm_o && watched_iv[0] < passed_iv_q[0]);
end
