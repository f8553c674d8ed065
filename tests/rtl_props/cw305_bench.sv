// Plays the CW305's USB controller. Each line of standard input gets one line in answer:
//   w ADDRESS BYTE   write        r ADDRESS 0   read
//   t 0 0            pulse the trigger line, with the bus's clock stopped as ChipWhisperer stops it
//   n 0 0            wait, and tell the scope triggers so far and the core cycles of the last
module cw305_bench;
  logic usb_clk = 0, pll_clk = 0, usb_clk_on = 1;
  logic read_n = 1, write_n = 1, enable_n = 1, usb_trigger = 0, driving = 0;
  logic [20:0] address = 0;
  logic [7:0] command, data;
  wire [7:0] bus = driving ? data : 'z;
  wire trigger, scope_clk;
  int triggers = 0, length = 0, target;

  always #5 usb_clk = usb_clk_on && !usb_clk;
  always #47 pll_clk = !pll_clk;
  always @(posedge trigger) {triggers, length} = {triggers + 32'd1, 32'd0};
  always @(negedge scope_clk) if (trigger) length++;

  cw305_top u_top (
      .usb_clk_i(usb_clk), .usb_data_io(bus), .usb_address_i(address), .usb_read_ni(read_n),
      .usb_write_ni(write_n), .usb_enable_ni(enable_n), .usb_trigger_i(usb_trigger),
      .pll_clk_i(pll_clk), .scope_clk_o(scope_clk), .trigger_o(trigger), .led_o()
  );

  initial begin
    repeat (300) @(negedge usb_clk);
    while ($fscanf(32'h8000_0000, " %c %h %h", command, target, data) == 3) begin
      @(negedge usb_clk) address = target;
      if (command == "t") begin
        {usb_clk_on, usb_trigger} = 2'b01;
        #300 usb_trigger = 0;
        #3000 usb_clk_on = 1;
        $display;
      end else if (command == "n") begin
        #3000 $display("%h %h", 8'(triggers), 8'(length));
      end else begin
        driving = command == "w";
        @(negedge usb_clk) {enable_n, write_n, read_n} = {1'b0, !driving, driving};
        repeat (3) @(negedge usb_clk);
        $display("%h", bus);
        {enable_n, write_n, read_n} = '1;
        @(negedge usb_clk) driving = 0;
        repeat (4) @(negedge usb_clk);
      end
      $fflush;
    end
    $finish;
  end
endmodule
