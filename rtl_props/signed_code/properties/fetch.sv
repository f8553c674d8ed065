// Soundness or completeness of `signed_code`, in every mode, for one address that the solver picks.
module signed_code_property #(
    parameter  int Latency = 127,
    localparam int Word    = `WORD_BITS
) (
    input logic clk, key_valid_i, pmac_i, encrypted_i, double_i, speculate_i,
    input logic cpu_valid, cpu_take, mem_ready, mem_reply,
    input logic [383:0] keys_i,
    input logic [31:0] base_i, cpu_address,
    input logic [23:0] length_i,
    input logic [5*Word-1:0] mem_read_data
);
  localparam int AddrBits = 32, MemAddrBits = 32;
  localparam logic [2:0] AwaitKey = 0, Idle = 1, Fetch = 2, Receive = 3, Check = 4, Release = 5, Alarm = 6;

  logic rst = 1'b1;
  always_ff @(posedge clk) rst <= 1'b0;

  logic key_ready_o, cpu_ready, early, cpu_release, mem_valid, mem_take, alarm, reading_q, writing, mem_waiting;
  logic [2:0] mem_words;
  (* keep *) logic [31:0] mem_address;
  (* keep *) logic [4*Word-1:0] cpu_read_data;
  wire cpu_write = 1'b0, mem_write = 1'b0;

  signed_code dut (
      .*, .clk_i(clk), .rst_i(rst), .alarm_o(alarm),
      .cpu_req_valid_i(cpu_valid), .cpu_req_ready_o(cpu_ready), .cpu_req_addr_i(cpu_address),
      .cpu_early_o(early), .cpu_rsp_valid_o(cpu_release), .cpu_rsp_ready_i(cpu_take),
      .cpu_rsp_data_o(cpu_read_data),
      .mem_req_valid_o(mem_valid), .mem_req_ready_i(mem_ready), .mem_req_addr_o(mem_address),
      .mem_req_words_o(mem_words),
      .mem_rsp_valid_i(mem_reply), .mem_rsp_ready_o(mem_take), .mem_rsp_data_i(mem_read_data));

  `include "../../tag_check/buses.svh"

  // Flattening joins a hierconn wire to the design's wire of the same full name.
  (* hierconn *) logic \dut.u_signer.u_any.busy , \dut.u_signer.u_any.delaying , \dut.u_signer.u_any.keyed ;
  (* hierconn *) logic \dut.u_signer.u_any.u_handshake.offered_q , \dut.u_signer.shown_q ;
  (* hierconn *) logic \dut.u_signer.key_valid_i , \dut.u_signer.key_ready_o ;
  (* hierconn *) logic \dut.u_signer.pmac_i , \dut.u_signer.encrypted_i , \dut.u_signer.double_i ;
  (* hierconn *) logic [383:0] \dut.u_signer.keys_i ;
  (* hierconn *) logic [32+4*Word-1:0] \dut.u_signer.u_any.request_q ;
  (* hierconn *) logic [5*Word-1:0] \dut.u_signer.u_any.answer_q ;
  (* hierconn *) logic [2:0] \dut.state_q ;
  (* hierconn *) logic \dut.double_q , \dut.speculate_q , \dut.u_layout.double_i ;
  (* hierconn *) logic [31:0] \dut.base_q , \dut.addr_q , \dut.u_layout.offset_o ;
  (* hierconn *) logic [23:0] \dut.length_q ;
  (* hierconn *) logic [18:0] \dut.u_layout.block_i ;
  (* hierconn *) logic [Word-1:0] \dut.signature_q ;

  // What the loader said, and what memory sent last.
  wire loads = !rst && key_valid_i && key_ready_o;
  logic double_q, speculate_q;
  logic [31:0] base_q;
  logic [23:0] length_q;
  logic [Word-1:0] offered_q;
  wire [Word-1:0] sent_signature = double_q ? mem_read_data[0+:Word] : mem_read_data[2*Word+:Word];

  always_ff @(posedge clk) begin
    if (loads) {double_q, speculate_q, base_q, length_q} <= {double_i, speculate_i, base_i, length_i};
    if (mem_answers) offered_q <= sent_signature;
  end

  // The watched block as it was installed: any text, stored as anything, with any signature.
  (* anyconst *) logic [31:0] watched;
  (* anyconst *) logic [4*Word-1:0] installed_text, any_block;
  (* anyconst *) logic [Word-1:0] installed_signature;
  wire [4*Word-1:0] in_block = {{2 * Word{1'b1}}, {2 * Word{double_q}}};
  wire [4*Word-1:0] installed_block = any_block & in_block;
  wire [31:0] aligned = double_q ? ~32'd63 : ~32'd31;
  wire [31:0] start = watched & aligned;
  wire [31:0] distance = start - base_q;
  wire installed = distance < length_q;

  // The ideal signer. At any other address every forgery may succeed.
  wire [31:0] unit_address = \dut.u_signer.u_any.request_q >> 4 * Word;
  wire [4*Word-1:0] unit_block = \dut.u_signer.u_any.request_q ;
  wire [4*Word-1:0] unit_text = \dut.u_signer.u_any.answer_q >> Word;
  wire [Word-1:0] unit_tag = \dut.u_signer.u_any.answer_q ;
  wire checks_watched = !rst && \dut.u_signer.u_any.busy && installed && unit_address == start;
  wire genuine = unit_block == installed_block;

  always_comb begin
    if (checks_watched && genuine) begin
      installed_block_opens : assume ({unit_text, unit_tag} == {installed_text, installed_signature});
    end
    if (!rst) signer_gets_the_keys : assert (
        (\dut.u_signer.key_valid_i && \dut.u_signer.key_ready_o ) == loads
        && {\dut.u_signer.keys_i , \dut.u_signer.pmac_i , \dut.u_signer.encrypted_i , \dut.u_signer.double_i }
        == {keys_i, pmac_i, encrypted_i, double_i});
  end

  wire [2:0] state = \dut.state_q ;
  wire active = state >= Fetch && state <= Release;
  wire serves_watched = !rst && reading_q && address_q == watched;

`ifdef SIDELOCK_INDUCTION
  always_comb begin
    if (!rst) begin
      inv_state : assert (state <= Alarm && \dut.u_signer.u_any.keyed == (state != AwaitKey));
      if (state != AwaitKey) inv_header : assert (
          {\dut.double_q , \dut.speculate_q , \dut.base_q , \dut.length_q } == {double_q, speculate_q, base_q, length_q});
      if (state != Alarm) inv_busy : assert (\dut.u_signer.u_any.busy == (state >= Check) && reading_q == active);
      inv_mem_waiting : assert (mem_waiting == (state == Receive));
      if (active) inv_address : assert (\dut.addr_q == (address_q & aligned));
      if (state == Check || state == Release) inv_request : assert (
          unit_address == \dut.addr_q && \dut.signature_q == offered_q);
      if (state == Release) inv_release : assert (\dut.u_signer.u_any.u_handshake.offered_q && unit_tag == offered_q);
      if (serves_watched && active && state != Fetch) inv_installed : assert (installed);
      if (alarm_q) inv_alarm : assert (state == Alarm);
    end
  end
`endif

`ifdef PROPERTY_SOUNDNESS
  `include "soundness.svh"
`else
  `include "completeness.svh"
`endif
endmodule
