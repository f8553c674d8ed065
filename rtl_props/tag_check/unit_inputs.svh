// What the stand-in takes for granted about the inputs of the MAC unit that it does not see.
//
// proofs/tag_check/unit_inputs.py declares `key`, the `extras` that no role names, and `apart`: some
// senses in which the secret inputs of `twin` differ from the design's. Each bit of `broken` is a
// claim's failure. Some claims are alternatives, and one must fail, so none is an assertion.

`include "arbitrary_unit.svh"

assign {twin_mac_key_ready, twin_mac_ready, twin_mac_done} = {mac_key_ready, mac_ready, mac_done};
assign {twin_mac_tag, twin_mac_result} = {mac_tag, mac_result};

// A unit without a handshake for its key may read it at any time during a request.
wire reads_key = !rst && (MacHasKey ? mac_key_valid && mac_key_ready : mac_accept || mac_busy);

logic keyed_q;
logic [$bits(key)-1:0] first_key_q;
logic [$bits(apart)-1:0] apart_q;
wire [$bits(apart)-1:0] always_apart = rst ? apart : apart & apart_q;

always_ff @(posedge clk) begin
  keyed_q <= !rst && (keyed_q || reads_key);
  apart_q <= always_apart;
  if (!keyed_q) first_key_q <= key;
end

wire key_changes = !MacHasKey && reads_key && keyed_q && key != first_key_q;
wire keys_differ = KeyIsAsWideAsSecrets ? key != twin_key : &(key ^ twin_key);
wire [$bits(apart)-1:0] key_ignores_secrets = reads_key && !keys_differ ? always_apart : '0;

// A key that has lost k bits on its way can take an arbitrary value only one time in 2^k.
wire takes_arbitrary_value = reads_key && key[$bits(ArbitraryKey)-1:0] == ArbitraryKey;

// An extra input tells the unit nothing new if it is constant, repeats a signal that is mapped, or
// enables it whenever it has work. What it does after the unit's last request cannot matter.
localparam int Excuses = 8;
wire in_use = !rst && (keyed_q || reads_key);
wire in_request = !rst && (mac_accept || mac_busy);
wire key_moves = MacHasKey || keyed_q && key != first_key_q;
logic [Excuses*$bits(extras)-1:0] strays, strayed_q;

for (genvar e = 0; e < $bits(extras); e++) begin : gen_extra
  assign strays[Excuses*e+:Excuses] = {
    in_use && extras[e],
    in_use && !extras[e],
    in_use && extras[e] != mac_start,
    in_use && extras[e] != mac_take,
    mac_accept && extras[e] != mac_seal,
    mac_accept && extras[e] == mac_seal,
    in_use && extras[e] != (mac_start || mac_busy),
    // An input that is low between requests could clear or load a key, so that must not matter.
    in_use && (extras[e] == cpu_ready || in_request && !extras[e] || key_moves)
  };
end

always_ff @(posedge clk) strayed_q <= rst ? '0 : strayed_q | strays;
wire [$bits(strays)-1:0] extra_is_not = in_request ? strays | strayed_q : '0;

(* keep *) wire [$bits({extra_is_not, apart})+1:0] broken = {
  extra_is_not, key_ignores_secrets, takes_arbitrary_value, key_changes
};
