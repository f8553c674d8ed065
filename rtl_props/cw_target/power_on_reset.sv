// A reset for the first cycles after configuration, from the FPGA's initial values.
module power_on_reset (
    input  logic clk_i,
    output logic rst_no
);
  // Long enough for an iCE40's block RAM, which needs some microseconds.
  logic [8:0] count_q;

  initial count_q = '0;

  always @(posedge clk_i) begin : count_up
    if (!count_q[8]) count_q <= count_q + 9'd1;
  end

  assign rst_no = count_q[8];
endmodule
