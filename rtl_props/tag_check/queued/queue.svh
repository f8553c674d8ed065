// The monitor's memory of what is in flight, oldest first. A value may leave in the cycle in which
// it comes. Losing one could hide a failure, so every property asserts that the queue has room.
module queue #(
    parameter int BITS  = 1,
    parameter int DEPTH = 1
) (
    input  logic                  clk_i,
    input  logic                  clear_i,
    input  logic                  push_i,
    input  logic [      BITS-1:0] value_i,
    input  logic                  pop_i,
    output logic                  any_o,     // there is a head, perhaps the value now coming
    output logic [      BITS-1:0] head_o,
    output logic [     DEPTH-1:0] valid_o,   // of the entries from earlier cycles
    output logic [DEPTH*BITS-1:0] entries_o
);
  wire [DEPTH:0] valid = push_i ? {valid_o, 1'b1} : {1'b0, valid_o};
  wire [(DEPTH+1)*BITS-1:0] entries;

  assign any_o = valid[0];
  assign head_o = entries[BITS-1:0];
  assign entries[DEPTH*BITS+:BITS] = value_i;

  for (genvar e = 0; e < DEPTH; e++) begin : gen_entry
    logic valid_q;
    logic [BITS-1:0] entry_q;

    assign valid_o[e] = valid_q;
    assign entries_o[e*BITS+:BITS] = entry_q;
    assign entries[e*BITS+:BITS] = valid_q ? entry_q : value_i;

    // An empty entry is zero, since stale values would suggest false invariants.
    wire stays = !clear_i && (pop_i ? valid[e+1] : valid[e]);
    always_ff @(posedge clk_i) begin
      valid_q <= stays;
      entry_q <= !stays ? '0 : pop_i ? entries[(e+1)*BITS+:BITS] : entries[e*BITS+:BITS];
    end
  end

  always_comb if (!clear_i && !pop_i) do_not_exceed_in_flight : assert (!valid[DEPTH]);
endmodule

`define QUEUE(name, bits, depth, clear, push, value, pop) \
  wire name``_any; \
  wire [(bits)-1:0] name``_head; \
  wire [(depth)-1:0] name``_valid; \
  wire [(depth)*(bits)-1:0] name``_entries; \
  queue #(.BITS(bits), .DEPTH(depth)) name ( \
      .clk_i(clk), .clear_i(clear), .push_i(push), .value_i(value), .pop_i(pop), \
      .any_o(name``_any), .head_o(name``_head), .valid_o(name``_valid), .entries_o(name``_entries));
