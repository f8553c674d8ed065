// Follows the transactions on the CPU's bus, on memory's bus and at the MAC unit.

(* anyseq *) logic mac_stall;
logic mac_accept, mac_keyed, mac_busy, mac_delaying;

mac_handshake #(
    .HAS_KEY  (MacHasKey),
    .HAS_READY(MacHasReady),
    .HAS_DONE (MacHasDone)
) u_handshake (
    .clk_i      (clk),
    .rst_i      (rst),
    .stall_i    (mac_stall),
    .key_valid_i(mac_key_valid),
    .key_ready_o(mac_key_ready),
    .start_i    (mac_start),
    .ready_o    (mac_ready),
    .done_o     (mac_done),
    .take_i     (mac_take),
    .accept_o   (mac_accept),
    .keyed_o    (mac_keyed),
    .busy_o     (mac_busy),
    .delaying_o (mac_delaying)
);

`include "buses.svh"

(* keep *) logic mac_seals, mac_opens, mac_answers;

logic sealing_q;
logic [TagBits-1:0] offered_tag_q;

assign mac_seals = mac_accept && mac_seal;
assign mac_opens = mac_accept && !mac_seal;
assign mac_answers = !rst && mac_done && mac_take;

wire [TagBits-1:0] offered_tag = mem_answers ? mem_read_tag : offered_tag_q;
wire sealing = MacHasDone ? sealing_q : mac_seal;
wire checking = !rst && mac_done && !sealing;
wire check_fails = checking && mac_tag != offered_tag;

always_ff @(posedge clk) begin
  if (mem_answers) offered_tag_q <= mem_read_tag;
  if (mac_accept) sealing_q <= mac_seal;
end
