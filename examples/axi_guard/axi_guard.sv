// Guards a few words in an external RAM, with AXI4-Lite on both sides. Each word has a version on
// chip, and a tag over its index, version and data. The tags lie in the RAM after the words.
module axi_guard #(
    parameter int WORDS = 4,
    parameter int WIDTH = 32,
    parameter int VERSION_BITS = 8,
    localparam int INDEX_BITS = $clog2(WORDS),
    localparam int OFFSET_BITS = $clog2(WIDTH / 8),
    localparam int ADDR_BITS = INDEX_BITS + OFFSET_BITS
) (
    input  logic        aclk,
    input  logic        aresetn,
    input  logic [63:0] key,
    output logic        tamper,

    input  logic                 s_axi_awvalid,
    output logic                 s_axi_awready,
    input  logic [ADDR_BITS-1:0] s_axi_awaddr,
    input  logic                 s_axi_wvalid,
    output logic                 s_axi_wready,
    input  logic [    WIDTH-1:0] s_axi_wdata,
    input  logic [  WIDTH/8-1:0] s_axi_wstrb,
    output logic                 s_axi_bvalid,
    input  logic                 s_axi_bready,
    output logic [          1:0] s_axi_bresp,
    input  logic                 s_axi_arvalid,
    output logic                 s_axi_arready,
    input  logic [ADDR_BITS-1:0] s_axi_araddr,
    output logic                 s_axi_rvalid,
    input  logic                 s_axi_rready,
    output logic [    WIDTH-1:0] s_axi_rdata,
    output logic [          1:0] s_axi_rresp,

    output logic               m_axi_awvalid,
    input  logic               m_axi_awready,
    output logic [ADDR_BITS:0] m_axi_awaddr,
    output logic               m_axi_wvalid,
    input  logic               m_axi_wready,
    output logic [  WIDTH-1:0] m_axi_wdata,
    output logic [WIDTH/8-1:0] m_axi_wstrb,
    input  logic               m_axi_bvalid,
    output logic               m_axi_bready,
    input  logic [        1:0] m_axi_bresp,
    output logic               m_axi_arvalid,
    input  logic               m_axi_arready,
    output logic [ADDR_BITS:0] m_axi_araddr,
    input  logic               m_axi_rvalid,
    output logic               m_axi_rready,
    input  logic [  WIDTH-1:0] m_axi_rdata,
    input  logic [        1:0] m_axi_rresp
);
  localparam logic [1:0] OKAY = 2'b00, SLVERR = 2'b10;

  typedef enum logic [3:0] {
    IDLE, SIGN, SIGNING, PUT, PUTTING, WRITTEN, GET, GETTING, VERIFY, VERIFYING, READ
  } state_t;

  state_t state;
  logic [VERSION_BITS-1:0] versions[WORDS];  // 0: never written
  logic [INDEX_BITS-1:0] index;
  logic [WIDTH-1:0] data, tag, mac_tag;
  logic at_tag;  // the RAM's word is done, and its tag is next
  logic address_sent, data_sent, refused;

  wire [INDEX_BITS-1:0] write_index = s_axi_awaddr[OFFSET_BITS+:INDEX_BITS];
  wire [INDEX_BITS-1:0] read_index = s_axi_araddr[OFFSET_BITS+:INDEX_BITS];
  wire takes_write = state == IDLE && s_axi_awvalid && s_axi_wvalid;
  wire takes_read = state == IDLE && s_axi_arvalid && !takes_write;

  toy_mac #(
      .BITS (INDEX_BITS + VERSION_BITS + WIDTH),
      .WIDTH(WIDTH)
  ) u_mac (
      .clk    (aclk),
      .key    (key),
      .message({index, versions[index], data}),
      .tag    (mac_tag)
  );

  always_ff @(posedge aclk) begin
    if (!aresetn) begin
      state <= IDLE;
      {index, data, tag, at_tag, address_sent, data_sent, refused, tamper} <= '0;
      for (int i = 0; i < WORDS; i++) versions[i] <= '0;
    end else begin
      case (state)
        IDLE:
        if (takes_write) begin
          index <= write_index;
          data  <= s_axi_wdata;
          // A tag covers a whole word, and a version must never repeat.
          if (tamper || !(&s_axi_wstrb) || &versions[write_index]) begin
            refused <= 1'b1;
            state   <= WRITTEN;
          end else begin
            refused <= 1'b0;
            versions[write_index] <= versions[write_index] + 1'b1;
            state <= SIGN;
          end
        end else if (takes_read) begin
          index <= read_index;
          data <= '0;
          refused <= tamper;
          state <= tamper || versions[read_index] == '0 ? READ : GET;
        end
        SIGN: state <= SIGNING;
        SIGNING: begin
          tag   <= mac_tag;
          state <= PUT;
        end
        PUT: begin
          address_sent <= address_sent || m_axi_awready;
          data_sent <= data_sent || m_axi_wready;
          if ((address_sent || m_axi_awready) && (data_sent || m_axi_wready)) begin
            {address_sent, data_sent} <= '0;
            state <= PUTTING;
          end
        end
        PUTTING:
        if (m_axi_bvalid) begin
          at_tag <= !at_tag;
          state  <= at_tag ? WRITTEN : PUT;
          if (m_axi_bresp != OKAY) begin
            {tamper, refused, at_tag} <= 3'b110;
            state <= WRITTEN;
          end
        end
        WRITTEN: if (s_axi_bready) state <= IDLE;
        GET: if (m_axi_arready) state <= GETTING;
        GETTING:
        if (m_axi_rvalid) begin
          if (at_tag) tag <= m_axi_rdata;
          else data <= m_axi_rdata;
          at_tag <= !at_tag;
          state  <= at_tag ? VERIFY : GET;
          if (m_axi_rresp != OKAY) begin
            {tamper, refused, at_tag} <= 3'b110;
            state <= READ;
          end
        end
        VERIFY: state <= VERIFYING;
        VERIFYING: begin
          if (mac_tag != tag) {tamper, refused} <= 2'b11;
          state <= READ;
        end
        READ: if (s_axi_rready) state <= IDLE;
        default: state <= IDLE;
      endcase
    end
  end

  assign s_axi_awready = takes_write;
  assign s_axi_wready = takes_write;
  assign s_axi_bvalid = state == WRITTEN;
  assign s_axi_bresp = refused ? SLVERR : OKAY;
  assign s_axi_arready = takes_read;
  assign s_axi_rvalid = state == READ;
  assign s_axi_rdata = s_axi_rvalid && !refused ? data : '0;
  assign s_axi_rresp = refused ? SLVERR : OKAY;

  assign m_axi_awvalid = state == PUT && !address_sent;
  assign m_axi_awaddr = {at_tag, index, OFFSET_BITS'(0)};
  assign m_axi_wvalid = state == PUT && !data_sent;
  assign m_axi_wdata = at_tag ? tag : data;
  assign m_axi_wstrb = '1;
  assign m_axi_bready = state == PUTTING;
  assign m_axi_arvalid = state == GET;
  assign m_axi_araddr = m_axi_awaddr;
  assign m_axi_rready = state == GETTING;
endmodule

// A placeholder with a MAC's ports and no security. The proof replaces it with an ideal one.
module toy_mac #(
    parameter int BITS  = 42,
    parameter int WIDTH = 32
) (
    input  logic             clk,
    input  logic [     63:0] key,
    input  logic [ BITS-1:0] message,
    output logic [WIDTH-1:0] tag
);
  always_ff @(posedge clk) tag <= WIDTH'((message ^ key) >> 7) ^ WIDTH'(message + key);
endmodule
