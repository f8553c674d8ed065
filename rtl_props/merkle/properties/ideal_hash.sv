// Remembers one message that was hashed, and holds later hashes to it: the same message has the same
// digest, and with COLLISION_FREE no other message has. That is the one cryptographic assumption.
//
// Of the messages that no instance remembers nothing is assumed, so a poor choice of `keep_i` loses
// the proof but cannot make a false one.
module ideal_hash #(
    parameter int MESSAGE_BITS   = 256,
    parameter int DIGEST_BITS    = 128,
    parameter bit COLLISION_FREE = 1'b1
) (
    input  logic                    clk_i,
    input  logic                    rst_i,
    input  logic                    hashed_i,
    input  logic                    keep_i,
    input  logic [MESSAGE_BITS-1:0] message_i,
    input  logic [ DIGEST_BITS-1:0] digest_i,
    output logic                    valid_o,
    output logic [MESSAGE_BITS-1:0] message_o,
    output logic [ DIGEST_BITS-1:0] digest_o
);
  always_ff @(posedge clk_i) begin
    valid_o <= !rst_i && (valid_o || hashed_i && keep_i);
    if (hashed_i && keep_i) {message_o, digest_o} <= {message_i, digest_i};
  end

  always_comb begin
    if (!rst_i && hashed_i && valid_o) begin
      if (message_i == message_o) hash_is_a_function : assume (digest_i == digest_o);
      else if (COLLISION_FREE) no_collision_is_found : assume (digest_i != digest_o);
    end
  end
endmodule
