// A toy cipher in another style than ours: an asynchronous reset, a register file on a bus, a case
// table, an ascending range and a word that SystemVerilog reserves.
module toy_box (input [3:0] x, output reg [3:0] y);
  always @* case (x)
    0: y = 12;  1: y = 5;   2: y = 6;   3: y = 11;  4: y = 9;   5: y = 0;   6: y = 10;  7: y = 13;
    8: y = 3;   9: y = 14;  10: y = 15; 11: y = 8;  12: y = 4;  13: y = 7;  14: y = 1;  15: y = 2;
  endcase
endmodule

module toy_core #(parameter ROUNDS = 4) (
    input clk, input rst_n, input go, input [15:0] key, input [15:0] text,
    output reg [15:0] State, output busy
);
  reg [2:0] left;
  wire [15:0] mixed = State ^ key;
  wire [15:0] final;
  toy_box b0 (mixed[3:0], final[3:0]), b1 (mixed[7:4], final[7:4]);
  toy_box b2 (mixed[11:8], final[11:8]), b3 (mixed[15:12], final[15:12]);
  assign busy = left != 0;
  always @(posedge clk or negedge rst_n)
    if (!rst_n) left <= 0;
    else if (go) left <= ROUNDS;
    else if (busy) left <= left - 1;
  always @(posedge clk)
    if (go) State <= text;
    else if (busy) State <= {final[12:0], final[15:13]};
endmodule

module toy #(parameter ROUNDS = 4) (
    input clk, input rst_n, input write, input address, input [0:7] data, input go,
    input [15:0] text, output [15:0] result, output [1:0] status
);
  reg [7:0] keys[0:1];
  always @(posedge clk) if (write) keys[address] <= data;
  toy_core #(ROUNDS) core (clk, rst_n, go, {keys[0], keys[1]}, text, result, status[1]);
  assign status[0] = 0;
endmodule
