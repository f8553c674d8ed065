// What an ideal nonce-based MAC, or authenticated cipher, answers.
//
// Sealing gives any tag and any ciphertext. Opening what was sealed gives its tag and plaintext.
// Opening anything else gives any plaintext, and a tag that memory has not guessed: that is the one
// cryptographic assumption. Memory may still replay, splice or invent whatever it likes.
//
// A table cannot hold every seal of an unbounded run, so it has two uses:
// - EXACT, to search for traces: it holds every seal, and the run ends when it is full.
// - Otherwise, for induction: it holds the seals that `keep_i` picks, and under any other nonce
//   every forgery may succeed. A poor choice loses the proof but cannot make a false one. Under a
//   nonce that it holds, no other message was sealed, which the `nonce` property shows.
module ideal_mac #(
    parameter int NONCE_BITS = 96,
    parameter int DATA_BITS  = 128,
    parameter int TAG_BITS   = 128,
    parameter int SLOTS      = 1,
    parameter bit ENCRYPTS   = 1'b1,
    parameter bit REGISTERED = 1'b1,
    parameter bit EXACT      = 1'b0
) (
    input  logic                  clk_i,
    input  logic                  rst_i,
    input  logic                  accept_i,
    input  logic                  seal_i,
    input  logic [NONCE_BITS-1:0] nonce_i,
    input  logic [ DATA_BITS-1:0] data_i,
    input  logic [     SLOTS-1:0] keep_i,
    input  logic [  TAG_BITS-1:0] offered_tag_i,  // the last tag that memory sent
    output logic [  TAG_BITS-1:0] tag_o,
    output logic [ DATA_BITS-1:0] result_o,
    output logic                  forged_o,       // the answer is to a message never sealed

    // The table, slot 0 in the lowest bits.
    output logic [           SLOTS-1:0] valid_o,
    output logic [SLOTS*NONCE_BITS-1:0] nonces_o,
    output logic [ SLOTS*DATA_BITS-1:0] plaintexts_o,
    output logic [ SLOTS*DATA_BITS-1:0] ciphertexts_o,
    output logic [  SLOTS*TAG_BITS-1:0] tags_o
);
  (* anyseq *) logic [TAG_BITS-1:0] any_tag;
  (* anyseq *) logic [DATA_BITS-1:0] any_result;

  logic [TAG_BITS-1:0] tag;
  logic [DATA_BITS-1:0] result;
  logic known, genuine, forged;

  always_comb begin : answer
    tag = any_tag;
    result = ENCRYPTS ? any_result : data_i;
    known = 1'b0;
    genuine = 1'b0;
    for (int s = 0; s < SLOTS; s++) begin
      if (valid_o[s] && nonces_o[s*NONCE_BITS+:NONCE_BITS] == nonce_i) begin
        known = 1'b1;
        if (!seal_i && ciphertexts_o[s*DATA_BITS+:DATA_BITS] == data_i) begin
          genuine = 1'b1;
          tag = tags_o[s*TAG_BITS+:TAG_BITS];
          result = plaintexts_o[s*DATA_BITS+:DATA_BITS];
        end
      end
    end
    forged = accept_i && !seal_i && (known || EXACT) && !genuine;
  end

  logic [SLOTS-1:0] first_free, keep;
  assign first_free = ~valid_o & (valid_o + 1'b1);
  assign keep = accept_i && seal_i ? (EXACT ? first_free : keep_i) : '0;

  for (genvar s = 0; s < SLOTS; s++) begin : gen_slot
    // The initial value lets Yosys drop the bits that a design ties to zero.
    logic [NONCE_BITS-1:0] nonce_q = '0;
    logic [DATA_BITS-1:0] plaintext_q, ciphertext_q;
    logic [TAG_BITS-1:0] tag_q;

    assign nonces_o[s*NONCE_BITS+:NONCE_BITS] = nonce_q;
    assign plaintexts_o[s*DATA_BITS+:DATA_BITS] = plaintext_q;
    assign ciphertexts_o[s*DATA_BITS+:DATA_BITS] = ENCRYPTS ? ciphertext_q : plaintext_q;
    assign tags_o[s*TAG_BITS+:TAG_BITS] = tag_q;

    always_ff @(posedge clk_i) begin
      valid_o[s] <= !rst_i && (valid_o[s] || keep[s]);
      if (keep[s]) begin
        nonce_q      <= nonce_i;
        plaintext_q  <= data_i;
        ciphertext_q <= any_result;
        tag_q        <= any_tag;
      end
    end
  end

  if (REGISTERED) begin : gen_registered
    always_ff @(posedge clk_i) begin
      if (rst_i || accept_i) {tag_o, result_o, forged_o} <= {tag, result, forged};
    end
  end else begin : gen_combinational
    assign {tag_o, result_o, forged_o} = {tag, result, forged};
  end

  always_comb begin
    if (!rst_i && forged_o) tag_is_not_guessed : assume (tag_o != offered_tag_i);
  end

  if (EXACT) begin : gen_exact
    always_comb if (accept_i && seal_i) search_ends_with_a_full_table : assume (!(&valid_o));
  end else begin : gen_abstract
    // Reuse that the table can see stops this induction too, not only that of `nonce`.
    always_comb if (accept_i && seal_i) nonce_is_new : assert (!known);
  end
endmodule
