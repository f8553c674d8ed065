// Guards four bytes in an external RAM with a MAC over address, version and data.
// The versions are on chip. It has one bug, marked below, for `sidelock prove` to find.
module line_guard (
    input             clk,
    input             rst_n,
    input      [31:0] key,
    input             req,
    output            gnt,
    input             we,
    input      [ 1:0] addr,
    input      [ 7:0] wdata,
    output            rvalid,
    output reg [ 7:0] rdata,
    output            ram_req,
    input             ram_gnt,
    output            ram_we,
    output reg [ 1:0] ram_addr,
    output     [23:0] ram_wdata,   // {data, tag}
    input             ram_rvalid,
    input      [23:0] ram_rdata,
    output            fault
);
  localparam [3:0] IDLE = 0, SIGN = 1, SIGNING = 2, PUT = 3, GET = 4, GETTING = 5;
  localparam [3:0] VERIFY = 6, VERIFYING = 7, DONE = 8, FAULT = 9;

  reg  [ 3:0] state;
  reg  [15:0] versions;  // four bits for each address; 0 is never written
  reg  [15:0] tag;
  wire [ 3:0] version = versions[4*ram_addr+:4];
  wire [ 3:0] asked = versions[4*addr+:4];
  wire        mac_done;
  wire [15:0] mac_tag;

  // The bug: to make versions last, a run of writes to one address shares a version.
  wire        bump = asked == 0 || addr != ram_addr;

  toy_mac mac (
      .clk(clk),
      .key(key),
      .start(state == SIGN || state == VERIFY),
      .message({ram_addr, version, rdata}),
      .done(mac_done),
      .tag(mac_tag)
  );

  always @(posedge clk or negedge rst_n)
    if (!rst_n) begin
      {state, tag, rdata, ram_addr} <= 0;
      versions <= 0;
    end else
      case (state)
        IDLE:
        if (req) begin
          ram_addr <= addr;
          rdata <= we ? wdata : 0;
          if (!we) state <= asked == 0 ? DONE : GET;
          else if (asked == 15) state <= FAULT;
          else begin
            versions[4*addr+:4] <= asked + bump;
            state <= SIGN;
          end
        end
        SIGN: state <= SIGNING;
        SIGNING: if (mac_done) {state, tag} <= {PUT, mac_tag};
        PUT: if (ram_gnt) state <= IDLE;
        GET: if (ram_gnt) state <= GETTING;
        GETTING: if (ram_rvalid) {state, rdata, tag} <= {VERIFY, ram_rdata};
        VERIFY: state <= VERIFYING;
        VERIFYING: if (mac_done) state <= mac_tag == tag ? DONE : FAULT;
        DONE: state <= IDLE;
        default: state <= FAULT;
      endcase

  assign gnt = state == IDLE;
  assign rvalid = state == DONE;
  assign ram_req = state == PUT || state == GET;
  assign ram_we = state == PUT;
  assign ram_wdata = {rdata, tag};
  assign fault = state == FAULT;
endmodule

// A placeholder with a MAC's ports and no security. The proof replaces it with an ideal one.
module toy_mac (
    input             clk,
    input      [31:0] key,
    input             start,
    input      [13:0] message,
    output reg        done,
    output reg [15:0] tag
);
  always @(posedge clk) begin
    done <= start;
    tag  <= message * key[31:16] + key[15:0];
  end
endmodule
