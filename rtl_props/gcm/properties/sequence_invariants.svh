// How the core's registers relate to the reference's. They are asserted too, and close the induction.
(* hierconn *) logic [2:0] \u_core.phase_q ;
(* hierconn *) logic [127:0] \u_core.key_q , \u_core.hash_key_q ;
(* hierconn *) logic [95:0] \u_core.iv_q ;
(* hierconn *) logic \u_core.decrypt_q , \u_core.hash_empty_q , \u_core.u_aes.u_call.called_q ;
(* hierconn *) logic \u_core.u_multiplier.u_call.called_q ;
(* hierconn *) logic [LENGTH_BITS-1:0] \u_core.aad_bytes_q , \u_core.text_bytes_q ;
(* hierconn *) logic [LENGTH_BITS-5:0] \u_core.index_q ;

wire [2:0] phase = !keyed_q ? 0 : !have_h_q ? 1 : !active_q ? 2 : in_aad ? 3 : in_text ? 4 : !finished_q ? 5 : 6;
wire [LENGTH_BITS:0] passed = {\u_core.index_q , 4'b0} + {1'b0, left};

always_comb begin
  if (was_reset_q) begin
    same_phase : assert (\u_core.phase_q == phase && (keyed_q || !have_h_q) && (have_h_q || !active_q));
    if (keyed_q) same_key : assert (\u_core.key_q == key_q && \u_core.u_aes.u_call.called_q );
    if (keyed_q && !have_h_q) hash_key_is_on_its_way : assert (aes_call == {key_q, 128'b0});
    if (have_h_q) same_hash_key : assert (\u_core.hash_key_q == h_q);
    if (active_q) begin
      same_message : assert (
          {\u_core.iv_q , \u_core.decrypt_q , \u_core.aad_bytes_q , \u_core.text_bytes_q }
          == {iv_q, decrypt_q, aad_bytes_q, text_bytes_q});
      aes_is_a_block_ahead : assert (aes_call == {key_q, iv_q, text_left_q != 0 ? counter_q : 32'd1});
      same_hash : assert (\u_core.hash_empty_q == !hashing_q && (!hashing_q
          || product_call == {operand_q, h_q} && \u_core.u_multiplier.u_call.called_q ));
      if (finished_q) lengths_come_last : assert (at_end && hashing_q);
    end
    if (in_aad) same_aad_block : assert (passed == aad_bytes_q && text_left_q == text_bytes_q && counter_q == 2);
    if (in_text) same_text_block : assert (passed == text_bytes_q && counter_q == \u_core.index_q + 32'd2);
  end
end
