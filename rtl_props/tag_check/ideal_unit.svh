// Puts the ideal MAC behind the design's MAC port. The invariants may read its table, and they
// drive `keep_seal`: the slots that are to remember the seal now starting.

localparam int Slots = Searching ? SearchSeals : InvariantSlots;

logic [Slots-1:0] keep_seal, sealed_valid;
logic [Slots*NonceBits-1:0] sealed_nonces;
logic [Slots*MacBits-1:0] sealed_plaintexts, sealed_ciphertexts;
logic [Slots*TagBits-1:0] sealed_tags;
logic mac_forged;

if (Searching || !InvariantsKeep) begin : gen_keep_no_seal
  assign keep_seal = '0;
end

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
