// Wishbone on both sides, classic or pipelined. A tag lies in two words after its data, and the
// unit works on the data while they are fetched. A failed check is an error, and nothing more.
module wishbone_guard (
    input  logic        clk,
    input  logic        rst,
    input  logic [15:0] key,
    input  logic        i_wb_cyc, i_wb_stb, i_wb_we, i_wb_addr,
    input  logic [ 1:0] i_wb_sel,
    input  logic [ 7:0] i_wb_data,
    output logic [ 7:0] o_wb_data,
    output logic        o_wb_ack, o_wb_err,
`ifdef STALLS
    output logic        o_wb_stall,
    input  logic        RAM_STALL_I,
`endif
    output logic        RAM_CYC_O, RAM_STB_O, RAM_WE_O,
    output logic [ 2:0] RAM_ADR_O,
    output logic [ 7:0] RAM_DAT_O,
    input  logic [ 7:0] RAM_DAT_I,
    input  logic        RAM_ACK_I, RAM_ERR_I
);
  localparam logic [2:0] IDLE = 0, SIGN = 1, PUT = 2, GET = 3, CHECK = 4, ACK = 5, ERR = 6;

  logic [2:0] state;
  logic [1:0] versions[2], word;
  logic index, sent, start, done, busy;
  logic [7:0] data;
  logic [15:0] tag, expected, mac_tag;

  unit mac (.clk, .key, .start, .nonce({index, versions[index]}), .data, .done, .tag(mac_tag));

`ifdef STALLS
  assign o_wb_stall = state != IDLE || busy;
  always_ff @(posedge clk) sent <= !rst && RAM_CYC_O && !RAM_ACK_I && !RAM_ERR_I && (sent || !RAM_STALL_I);
`else
  assign sent = 1'b0;
`endif

  always_ff @(posedge clk) begin
    start <= 1'b0;
    busy  <= start || busy && !done;
    if (done) expected <= mac_tag;
    case (state)
      IDLE:
      if (i_wb_cyc && i_wb_stb && !busy) begin
        {index, word} <= {i_wb_addr, 2'd0};
        data <= i_wb_we ? i_wb_data : 8'd0;
        if (!i_wb_we) state <= versions[i_wb_addr] == 0 ? ACK : GET;
        else if (i_wb_sel != 2'b11 || versions[i_wb_addr] == 3) state <= ERR;
        else begin
          versions[i_wb_addr] <= versions[i_wb_addr] + 2'd1;
          {start, state} <= {1'b1, SIGN};
        end
      end
      SIGN: if (done) {tag, state} <= {mac_tag, PUT};
      PUT:
      if (RAM_ACK_I || RAM_ERR_I) begin
        word <= word + 2'd1;
        if (word == 2) state <= ACK;
      end
      GET:
      if (RAM_ERR_I) begin
        if (word == 0) state <= ERR;  // later words are asked for again
      end else if (RAM_ACK_I) begin
        word <= word + 2'd1;
        if (word == 0) {start, data} <= {1'b1, RAM_DAT_I};
        else tag <= {RAM_DAT_I, tag[15:8]};
        if (word == 2) state <= CHECK;
      end
      CHECK: if (!busy) state <= expected == tag ? ACK : ERR;
      default: state <= IDLE;
    endcase
    if (rst) begin
      {state, word, index, start, busy, data, tag, expected} <= '0;
      {versions[0], versions[1]} <= '0;
    end
  end

  assign {o_wb_ack, o_wb_err} = {state == ACK, state == ERR};
  assign o_wb_data = data;
  assign RAM_CYC_O = state == PUT || state == GET;
  assign RAM_STB_O = RAM_CYC_O && !sent;
  assign RAM_WE_O = state == PUT;
  assign RAM_ADR_O = {index, word};
  assign RAM_DAT_O = word == 0 ? data : word == 1 ? tag[7:0] : tag[15:8];
endmodule

module unit (
    input  logic        clk, start,
    input  logic [15:0] key,
    input  logic [ 2:0] nonce,
    input  logic [ 7:0] data,
    output logic        done,
    output logic [15:0] tag
);
  always_ff @(posedge clk) {done, tag} <= {start, key ^ {5'd0, nonce, data}};
endmodule
