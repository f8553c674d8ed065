// Plays the scope's serial port, 2% off the target's baud rate. Each line of standard input gets
// one line in answer:
//   s BYTE 0   send        d 0 0   tell the bytes received, once the line is idle
//   n 0 0      tell the scope triggers so far and the core cycles of the last
module cw312t_ice40_bench;
  localparam int Bit = 32 * 100 * 102 / 100;

  logic clk = 0, rx = 1, receiving = 0;
  logic [7:0] command, data, unused, received[256], shifted;
  wire tx, trigger;
  int triggers = 0, length = 0, count = 0, seen;

  always #50 clk = !clk;
  always @(posedge trigger) {triggers, length} = {triggers + 32'd1, 32'd0};
  always @(negedge clk) if (trigger) length++;

  cw312t_ice40_top u_top (.clk_i(clk), .rx_i(rx), .tx_o(tx), .trigger_o(trigger), .led_o());

  always @(negedge tx) begin
    receiving = 1;
    #(Bit / 2);
    repeat (8) #Bit shifted = {tx, shifted[7:1]};
    #Bit received[count] = tx ? shifted : 'x;
    count++;
    receiving = 0;
  end

  initial begin
    repeat (400) @(negedge clk);
    count = 0;
    while ($fscanf(32'h8000_0000, " %c %h %h", command, data, unused) == 3) begin
      if (command == "s") begin
        rx = 0;
        for (int i = 0; i < 9; i++) #Bit rx = i == 8 || data[i];
        #Bit;
      end else if (command == "n") begin
        $write("%h %h", 8'(triggers), 8'(length));
      end else begin
        do begin
          seen = count;
          #(12 * Bit);
        end while (receiving || seen != count);
        for (int i = 0; i < count; i++) $write("%h", received[i]);
        count = 0;
      end
      $display;
      $fflush;
    end
    $finish;
  end
endmodule
