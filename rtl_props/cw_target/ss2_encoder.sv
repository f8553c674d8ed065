// From the bytes of a frame, at most 252, to SimpleSerial 2.1's wire format with its CRC.
//
// A zero is sent as the distance to the next zero (see ss2_decoder), so the frame is gathered
// first, and each distance is filled in when the next zero comes.
module ss2_encoder (
    input logic clk_i,
    input logic rst_ni,

    input  logic       valid_i,
    output logic       ready_o,
    input  logic [7:0] byte_i,
    input  logic       last_i,

    output logic       valid_o,
    input  logic       ready_i,
    output logic [7:0] byte_o
);
  localparam logic [2:0] Gather = 3'd0, Crc = 3'd1, Close = 3'd2, Fetch = 3'd3, Send = 3'd4;

  logic [7:0] frame_q[256];
  logic [7:0] size_q, zero_q, sent_q, fetched_q, crc_d, crc_q, added;
  logic [2:0] phase_q;
  logic add, finished;

  assign ready_o = phase_q == Gather;
  assign add = (valid_i && ready_o) || phase_q == Crc || phase_q == Close;
  assign added = ready_o ? byte_i : phase_q == Crc ? crc_q : '0;

  assign finished = sent_q == size_q;
  assign valid_o = phase_q == Send;
  assign byte_o = finished ? '0 : fetched_q;

  ss2_crc u_crc (
      .crc_i (crc_q),
      .byte_i(added),
      .crc_o (crc_d)
  );

  logic [7:0] next, place, stored;

  assign next = size_q + 8'd1;
  assign place = added == '0 ? zero_q : next;
  assign stored = added == '0 ? next - zero_q : added;

  always_ff @(posedge clk_i) begin : keep_frame
    if (add) frame_q[place] <= stored;
    else fetched_q <= frame_q[sent_q];
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin : step
    if (!rst_ni) begin
      {phase_q, size_q, zero_q, sent_q, crc_q} <= '0;
    end else if (add) begin
      size_q <= next;
      crc_q  <= crc_d;
      if (added == '0) zero_q <= next;
      if (!ready_o || last_i) phase_q <= phase_q + 3'd1;
    end else if (phase_q == Fetch) begin
      phase_q <= Send;
    end else if (valid_o && ready_i) begin
      if (finished) {phase_q, size_q, zero_q, sent_q, crc_q} <= '0;
      else {phase_q, sent_q} <= {Fetch, sent_q + 8'd1};
    end
  end
endmodule
