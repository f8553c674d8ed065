// A flat guard with a counter for each line: a one-hot machine, a memory array, registered requests.
module line_counters #(
    parameter int ADDR = 4,
    parameter int DATA = 32,
    parameter int TAG  = 64,
    parameter int CTR  = 16
) (
    input  logic            clk,
    input  logic            rst,
    input  logic [   127:0] key,
    input  logic            cmd_valid,
    output logic            cmd_ready,
    input  logic            cmd_write,
    input  logic [ADDR-1:0] cmd_addr,
    input  logic [DATA-1:0] cmd_data,
    output logic            rsp_valid,
    input  logic            rsp_ready,
    output logic [DATA-1:0] rsp_data,
    output logic            mem_valid,
    input  logic            mem_ready,
    output logic            mem_write,
    output logic [ADDR-1:0] mem_addr,
    output logic [DATA-1:0] mem_wdata,
    output logic [ TAG-1:0] mem_wtag,
    input  logic            mem_rvalid,
    input  logic [DATA-1:0] mem_rdata,
    input  logic [ TAG-1:0] mem_rtag,
    output logic            alarm
);
  localparam int Idle = 0, Lookup = 1, Bump = 2, Seal = 3, Sealing = 4, Store = 5;
  localparam int Fetch = 6, Fetching = 7, Check = 8, Checking = 9, Reply = 10, Dead = 11;

  logic [Dead:0] state;
  logic [CTR-1:0] counters[1<<ADDR];
  logic [CTR-1:0] count_q;
  logic [ADDR-1:0] addr_q;
  logic [DATA-1:0] data_q;
  logic [TAG-1:0] tag_q, tag;
  logic write_q, mac_ready, mac_done;

  pipelined_mac #(
      .BITS(8 + ADDR + CTR + DATA),
      .TAG (TAG),
      .DATA(DATA)
  ) u_mac (
      .clk,
      .key,
      .start(state[Seal] || state[Check]),
      .ready(mac_ready),
      .nonce({8'ha5, addr_q, count_q}),
      .data (data_q),
      .done (mac_done),
      .tag
  );

  always_ff @(posedge clk) begin
    if (rst) begin
      state <= 1 << Idle;
      {count_q, addr_q, data_q, tag_q, write_q} <= '0;
      for (int line = 0; line < 1 << ADDR; line++) counters[line] <= '0;
    end else begin
      if (state[Idle] && cmd_valid) begin
        {write_q, addr_q} <= {cmd_write, cmd_addr};
        data_q <= cmd_write ? cmd_data : '0;
        state <= 1 << Lookup;
      end
      if (state[Lookup]) begin
        count_q <= counters[addr_q];
        state   <= write_q ? 1 << Bump : counters[addr_q] == 0 ? 1 << Reply : 1 << Fetch;
      end
      if (state[Bump]) begin
        if (&count_q) state <= 1 << Dead;
        else begin
          count_q <= count_q + 1'b1;
          state   <= 1 << Seal;
        end
      end
      if (state[Seal] && mac_ready) state <= 1 << Sealing;
      if (state[Sealing] && mac_done) begin
        tag_q <= tag;
        state <= 1 << Store;
      end
      if (state[Store] && mem_ready) begin
        counters[addr_q] <= count_q;
        state <= 1 << Idle;
      end
      if (state[Fetch] && mem_ready) state <= 1 << Fetching;
      if (state[Fetching] && mem_rvalid) begin
        {data_q, tag_q} <= {mem_rdata, mem_rtag};
        state <= 1 << Check;
      end
      if (state[Check] && mac_ready) state <= 1 << Checking;
      if (state[Checking] && mac_done) state <= tag == tag_q ? 1 << Reply : 1 << Dead;
      if (state[Reply] && rsp_ready) state <= 1 << Idle;
    end
  end

  assign {cmd_ready, rsp_valid, rsp_data, alarm} = {state[Idle], state[Reply], data_q, state[Dead]};
  assign {mem_valid, mem_write} = {state[Store] || state[Fetch], state[Store]};
  assign {mem_addr, mem_wdata, mem_wtag} = {addr_q, data_q, tag_q};
endmodule

// A placeholder with no security. The proof replaces it with an ideal one.
module pipelined_mac #(
    parameter int BITS = 60,
    parameter int TAG  = 64,
    parameter int DATA = 32
) (
    input  logic                 clk,
    input  logic [        127:0] key,
    input  logic                 start,
    output logic                 ready,
    input  logic [BITS-DATA-1:0] nonce,
    input  logic [     DATA-1:0] data,
    output logic                 done,
    output logic [      TAG-1:0] tag
);
  logic [1:0] busy = '0;
  logic [TAG-1:0] mixed;
  assign {ready, done} = {busy == 0, busy[1]};
  always_ff @(posedge clk) begin
    busy  <= {busy[0], start && ready};
    mixed <= {nonce, data} ^ key[63:0];
    tag   <= mixed + key[127:64];
  end
endmodule
