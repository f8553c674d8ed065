// Register reads and writes over SimpleSerial 2.1, as ChipWhisperer's CW305 class sends them.
//
//   request  '#', 'W' or 'R', length, offset, register, 0, 0, the data or a count to read, CRC
//   replies  for a read: '#', count, the data, CRC; then always: 'e', 1, status, CRC
//
// A request is held until its CRC has been checked, so a damaged one writes nothing. One that comes
// before the last has been answered is lost.
module ss2_bridge (
    input logic clk_i,
    input logic rst_ni,

    input  logic       rx_valid_i,
    input  logic [7:0] rx_byte_i,
    output logic       tx_valid_o,
    input  logic       tx_ready_i,
    output logic [7:0] tx_byte_o,

    output logic       write_o,
    output logic [7:0] register_o,
    output logic [7:0] offset_o,
    output logic [7:0] data_o,
    input  logic [7:0] data_i
);
  localparam logic [7:0] Ok = 8'd0, BadCommand = 8'd1, BadCrc = 8'd2, BadLength = 8'd4;
  localparam logic [7:0] FirstData = 8'd7, MostRead = 8'd249, Unmapped = 8'hff;
  localparam logic [2:0] Listen = 3'd0, Fetch = 3'd1, Write = 3'd2, Read = 3'd3, Status = 3'd4;

  logic received, ended, intact, reply_ready, reply_last;
  logic [7:0] received_byte, received_count, reply_byte;

  logic [7:0] request_q[256];
  logic [7:0] command_q, action_q, length_q, offset_q, register_q, count_q, data_q;
  logic [7:0] at_q, status_d, status_q;
  logic [2:0] phase_q;
  logic listening, is_read, sized;

  ss2_decoder u_decoder (
      .clk_i,
      .rst_ni,
      .valid_i (rx_valid_i),
      .byte_i  (rx_byte_i),
      .valid_o (received),
      .byte_o  (received_byte),
      .count_o (received_count),
      .end_o   (ended),
      .intact_o(intact)
  );

  ss2_encoder u_encoder (
      .clk_i,
      .rst_ni,
      .valid_i(phase_q == Read || phase_q == Status),
      .ready_o(reply_ready),
      .byte_i (reply_byte),
      .last_i (reply_last),
      .valid_o(tx_valid_o),
      .ready_i(tx_ready_i),
      .byte_o (tx_byte_o)
  );

  assign listening = phase_q == Listen;
  assign is_read = action_q == "R";
  assign sized = is_read ? length_q == 8'd5 && count_q <= MostRead : length_q >= 8'd5;
  assign status_d = !intact ? BadCrc
      : received_count == '1 || {1'b0, received_count} != length_q + 9'd4 ? BadLength
      : command_q != "#" || !(is_read || action_q == "W") ? BadCommand
      : sized ? Ok : BadLength;

  assign reply_byte = phase_q == Read ? (at_q == 8'd0 ? "#" : at_q == 8'd1 ? count_q : data_i)
      : at_q == 8'd0 ? "e" : at_q == 8'd1 ? 8'd1 : status_q;
  assign reply_last = at_q == (phase_q == Read ? count_q + 8'd1 : 8'd2);

  assign write_o = phase_q == Write;
  assign {register_o, offset_o, data_o} = {register_q, offset_q, data_q};

  always_ff @(posedge clk_i) begin : keep_request
    if (received && listening) request_q[received_count] <= received_byte;
    else data_q <= request_q[at_q];
  end

  always_ff @(posedge clk_i) begin : keep_header
    if (received && listening) begin
      case (received_count)
        8'd0: command_q <= received_byte;
        8'd1: action_q <= received_byte;
        8'd2: length_q <= received_byte;
        8'd3: offset_q <= received_byte;
        8'd4: register_q <= received_byte;
        8'd5, 8'd6: if (received_byte != '0) register_q <= Unmapped;
        FirstData: count_q <= received_byte;
        default: ;
      endcase
    end else if (write_o || (phase_q == Read && reply_ready && at_q >= 8'd2)) begin
      offset_q <= offset_q + 8'd1;
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin : serve
    if (!rst_ni) begin
      {phase_q, at_q, status_q} <= '0;
    end else if (listening) begin
      if (ended) begin
        status_q <= status_d;
        if (status_d != Ok) phase_q <= Status;
        else if (is_read) phase_q <= Read;
        else {phase_q, at_q} <= {Fetch, FirstData};
      end
    end else if (phase_q == Fetch) begin
      phase_q <= Write;
    end else if (write_o) begin
      {phase_q, at_q} <= at_q == length_q + 8'd2 ? {Status, 8'd0} : {Fetch, at_q + 8'd1};
    end else if (reply_ready) begin
      at_q <= reply_last ? '0 : at_q + 8'd1;
      if (reply_last) phase_q <= phase_q == Read ? Status : Listen;
    end
  end
endmodule
