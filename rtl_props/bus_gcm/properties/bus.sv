// The top of each proof about bus_gcm: one or two units, on a bus that may do anything.
module bus_gcm_property #(
    parameter  int BLOCKS       = 4,
    parameter  int ID_BITS      = 3,
    parameter  int PROCESS_BITS = 16,
    parameter  int COUNTER_BITS = 90,
    localparam int Word         = `WORD_BITS,
    localparam int LineBits     = Word * BLOCKS
) (
    input logic clk_i
);
  localparam logic [2:0] AwaitKey = 0, Idle = 1, Seal = 2, Check = 3, Deliver = 4, Alarm = 5;

  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  if (1) begin : a
    `include "unit.svh"
  end

`ifdef PROPERTY_NONCE
  `include "nonce.svh"
`else
  if (1) begin : b
    `include "unit.svh"
  end
`ifdef PROPERTY_SOUNDNESS
  `include "soundness.svh"
`else
  `include "secrecy.svh"
`endif
`endif
endmodule
