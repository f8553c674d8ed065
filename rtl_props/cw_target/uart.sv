// A serial port of eight data bits, no parity and one stop bit.
module uart #(
    parameter int CLOCKS_PER_BIT = 32  // at least 8
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic       rx_i,
    output logic       rx_valid_o,  // for one cycle
    output logic [7:0] rx_byte_o,

    input  logic       tx_valid_i,
    output logic       tx_ready_o,
    input  logic [7:0] tx_byte_i,
    output logic       tx_o
);
  localparam int TimerBits = $clog2(CLOCKS_PER_BIT);
  localparam logic [TimerBits-1:0] WholeBit = TimerBits'(CLOCKS_PER_BIT - 1);
  localparam logic [3:0] FrameBits = 4'd10;

  logic [TimerBits-1:0] rx_timer_q, tx_timer_q;
  logic [3:0] rx_left_q, tx_left_q;
  logic [1:0] rx_sync_q;
  logic [7:0] rx_shift_q;
  logic [8:0] tx_shift_q;

  assign rx_valid_o = rx_left_q == 4'd1 && rx_timer_q == '0 && rx_sync_q[1];
  assign rx_byte_o  = rx_shift_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin : receive
    if (!rst_ni) begin
      {rx_timer_q, rx_left_q, rx_shift_q} <= '0;
      rx_sync_q <= '1;
    end else begin
      rx_sync_q <= {rx_sync_q[0], rx_i};
      if (rx_left_q == '0) begin
        rx_timer_q <= WholeBit >> 1;  // to sample in the middle of each bit
        if (!rx_sync_q[1]) rx_left_q <= FrameBits;
      end else if (rx_timer_q != '0) begin
        rx_timer_q <= rx_timer_q - 1'b1;
      end else begin
        rx_timer_q <= WholeBit;
        rx_shift_q <= {rx_sync_q[1], rx_shift_q[7:1]};
        // A start bit that is already over was a glitch.
        rx_left_q  <= rx_left_q == FrameBits && rx_sync_q[1] ? '0 : rx_left_q - 4'd1;
      end
    end
  end

  assign tx_ready_o = tx_left_q == '0;
  assign tx_o = tx_shift_q[0];

  always_ff @(posedge clk_i or negedge rst_ni) begin : send
    if (!rst_ni) begin
      {tx_timer_q, tx_left_q} <= '0;
      tx_shift_q <= '1;
    end else if (tx_ready_o) begin
      tx_timer_q <= WholeBit;
      if (tx_valid_i) {tx_left_q, tx_shift_q} <= {FrameBits, tx_byte_i, 1'b0};
    end else if (tx_timer_q != '0) begin
      tx_timer_q <= tx_timer_q - 1'b1;
    end else begin
      tx_timer_q <= WholeBit;
      tx_shift_q <= {1'b1, tx_shift_q[8:1]};
      tx_left_q  <= tx_left_q - 4'd1;
    end
  end
endmodule
