// When the stand-in for a MAC unit takes a request and answers it: one request at a time, after any
// delay, and the answer is held until it is taken. `stall_i` is the solver's choice in each cycle,
// so timing depends on no secret.
module mac_handshake #(
    parameter bit HAS_KEY   = 1'b1,  // no request is taken before a key
    parameter bit HAS_READY = 1'b1,  // otherwise `start_i` is a command
    parameter bit HAS_DONE  = 1'b1   // otherwise the unit is combinational
) (
    input  logic clk_i,
    input  logic rst_i,
    input  logic stall_i,
    input  logic key_valid_i,
    output logic key_ready_o,
    input  logic start_i,
    output logic ready_o,
    output logic done_o,
    input  logic take_i,
    output logic accept_o,
    output logic keyed_o,
    output logic busy_o,
    output logic delaying_o  // the design is waiting for the unit
);
  logic keyed_q, busy_q, offered_q;

  assign keyed_o = keyed_q || !HAS_KEY;
  assign busy_o = busy_q && HAS_DONE;
  assign key_ready_o = !busy_o && !stall_i;
  assign ready_o = keyed_o && !busy_o && !stall_i;
  assign accept_o = !rst_i && start_i && (ready_o || !HAS_READY);
  assign done_o = HAS_DONE ? busy_o && (offered_q || !stall_i) : accept_o;
  assign delaying_o = busy_o ? !done_o : keyed_o && start_i && !accept_o;

  always_ff @(posedge clk_i) begin
    keyed_q   <= !rst_i && (keyed_q || key_valid_i && key_ready_o);
    busy_q    <= !rst_i && (accept_o || busy_q && !(done_o && take_i));
    offered_q <= !rst_i && done_o && !take_i && !accept_o;
  end

  // The stand-in says nothing about a unit that is used otherwise, so that is an error.
  always_comb begin
    if (!rst_i && keyed_q) one_key_for_each_reset : assert (!key_valid_i);
    if (accept_o) mac_starts_when_free : assert (keyed_o && (!busy_o || done_o && take_i));
  end
endmodule
