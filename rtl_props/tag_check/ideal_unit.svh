// Puts the ideal MAC behind the design's MAC port. The invariants may read its table, and they
// drive `keep_seal`: the slots that are to remember the seal now starting.

localparam int Slots = Searching ? SearchSeals : InvariantSlots;

logic [Slots-1:0] keep_seal, sealed_valid;
logic [Slots*NonceBits-1:0] sealed_nonces;
logic [Slots*MacBits-1:0] sealed_plaintexts, sealed_ciphertexts;
logic [Slots*TagBits-1:0] sealed_tags;
logic mac_forged;

`ifdef SIDELOCK_CHOOSES_SLOTS
// The one slot holds the last seal for the address `watched`. The rule says how to tell a seal's
// address: by the request being accepted, by the one before, or by some field of the nonce. Any
// rule is sound, so the search for an invariant picks one that works.
(* anyconst *) logic [$clog2(NonceBits+2)-1:0] slot_rule;
wire [AddrBits-1:0] nonce_field = mac_nonce >> (slot_rule - 2'd2);
assign keep_seal = slot_rule > 1 ? nonce_field == watched
    : slot_rule == 0 && cpu_requests ? cpu_address == watched : address_q == watched;
`else
if (Searching || !InvariantsKeep) begin : gen_keep_no_seal
  assign keep_seal = '0;
end
`endif

ideal_mac #(
    .NONCE_BITS(NonceBits),
    .DATA_BITS (MacBits),
    .TAG_BITS  (TagBits),
    .SLOTS     (Slots),
    .ENCRYPTS  (MacEncrypts),
    .REGISTERED(MacHasDone),
    .EXACT     (Searching)
) u_ideal (
    .clk_i        (clk),
    .rst_i        (rst),
    .accept_i     (mac_accept),
    .seal_i       (mac_seal),
    .nonce_i      (mac_nonce),
    .data_i       (mac_data),
    .keep_i       (keep_seal),
    .offered_tag_i(offered_tag),
    .tag_o        (mac_tag),
    .result_o     (mac_result),
    .forged_o     (mac_forged),
    .valid_o      (sealed_valid),
    .nonces_o     (sealed_nonces),
    .plaintexts_o (sealed_plaintexts),
    .ciphertexts_o(sealed_ciphertexts),
    .tags_o       (sealed_tags)
);
