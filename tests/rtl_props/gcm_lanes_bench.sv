// Reads lines of "new_key key decrypt iv data" and prints "data tag cycle" for each response.
// LANES = 0 selects a bare gcm_line. With STALL, responses are taken at random times.
module gcm_lanes_bench #(
    parameter int LANES = 0,
    parameter int BLOCKS = 4,
    parameter int ROUNDS_PER_CYCLE = 2,
    parameter int DIGIT = 32,
    parameter bit STALL = 0
);
  logic clk_i = 0, rst_i = 1, key_valid_i = 0, req_valid_i = 0, rsp_ready_i = 1;
  logic key_ready_o, req_ready_o, rsp_valid_o, req_decrypt_i, took_key, took_request;
  logic [127:0] key_i, rsp_tag_o;
  logic [95:0] req_iv_i;
  logic [128*BLOCKS-1:0] req_data_i, rsp_data_o;
  int file, cycle = 0, requests = 0, responses = 0;

  if (LANES == 0) begin : gen_line
    gcm_line #(.BLOCKS(BLOCKS), .ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE), .DIGIT(DIGIT)) u_unit (.*);
  end else begin : gen_lanes
    gcm_lanes #(.LANES(LANES), .BLOCKS(BLOCKS), .ROUNDS_PER_CYCLE(ROUNDS_PER_CYCLE), .DIGIT(DIGIT)) u_unit (.*);
  end

  always #2 clk_i = !clk_i;
  always @(negedge clk_i) rsp_ready_i <= !STALL || $urandom % 16 == 0;

  always @(posedge clk_i) begin
    cycle <= cycle + 1;
    took_key <= key_valid_i && key_ready_o;
    took_request <= req_valid_i && req_ready_o;
    if (rsp_valid_o && rsp_ready_i) begin
      $display("result %h %h %h", rsp_data_o, rsp_tag_o, cycle);
      responses <= responses + 1;
    end
    if (cycle > 2000 * (responses + 1)) $fatal(1, "no response");
  end

  initial begin
    file = $fopen("stimulus.txt", "r");
    @(negedge clk_i) rst_i = 0;
    while ($fscanf(file, "%h %h %h %h %h", key_valid_i, key_i, req_decrypt_i, req_iv_i, req_data_i) == 5) begin
      req_valid_i = 1;
      do begin
        @(negedge clk_i);
        if (took_key) key_valid_i = 0;
      end while (!took_request);
      requests++;
    end
    {key_valid_i, req_valid_i} = '0;
    while (responses < requests) @(negedge clk_i);
    $finish;
  end
endmodule
