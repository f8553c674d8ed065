// No nonce seals twice under one key, whatever memory returns.
//
// The ideal MAC relies on this, and this proof uses the ideal MAC. That is not circular: the
// stand-in is right up to the first reuse, and the assertion fails at that very seal.

`include "ideal_unit.svh"

(* anyconst *) logic [NonceBits-1:0] watched_nonce;
logic nonce_used_q;

wire seals_watched = mac_seals && mac_nonce == watched_nonce;
always_ff @(posedge clk) nonce_used_q <= !rst && (nonce_used_q || seals_watched);

logic checked_q;
always_ff @(posedge clk) checked_q <= !rst && (checked_q || checking);

always_comb begin
  if (seals_watched) nonce_seals_once : assert (!nonce_used_q);
  a_seal_follows_the_watched_one_and_a_check : cover (mac_seals && nonce_used_q && checked_q);
end
