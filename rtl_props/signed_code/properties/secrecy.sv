// Keys, text and the expected signature reach no outward wire, nor its timing.
//
// Two copies have the same inputs but for their keys. Their signers take equally long and answer
// anything, so long as the same checks pass. Then all outputs but the CPU's data must be equal.
module signed_code_secrecy #(
    localparam int Word = `WORD_BITS
) (
    input logic clk_i, key_valid_i, pmac_i, encrypted_i, double_i, speculate_i,
    input logic cpu_req_valid_i, cpu_rsp_ready_i, mem_req_ready_i, mem_rsp_valid_i,
    input logic [31:0] base_i, cpu_req_addr_i,
    input logic [23:0] length_i,
    input logic [5*Word-1:0] mem_rsp_data_i
);
  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  for (genvar c = 0; c < 2; c++) begin : copy
    (* anyseq *) logic [383:0] keys_i;
    logic key_ready_o, cpu_req_ready_o, cpu_early_o, cpu_rsp_valid_o, mem_req_valid_o, mem_rsp_ready_o, alarm_o;
    logic [4*Word-1:0] cpu_rsp_data_o;
    logic [31:0] mem_req_addr_o;
    logic [2:0] mem_req_words_o;

    signed_code dut (.*);

    (* hierconn *) logic \dut.u_signer.u_any.stall , \dut.u_signer.hurry , \dut.u_signer.shown_q ;
    (* hierconn *) logic \dut.u_signer.u_any.busy , \dut.u_signer.u_any.keyed ;
    (* hierconn *) logic \dut.u_signer.u_any.u_handshake.offered_q , \dut.double_q , \dut.speculate_q ;
    (* hierconn *) logic [32+4*Word-1:0] \dut.u_signer.u_any.request_q ;
    (* hierconn *) logic [5*Word-1:0] \dut.u_signer.u_any.answer_q ;
    (* hierconn *) logic [Word-1:0] \dut.signature_q ;
    (* hierconn *) logic [2:0] \dut.state_q ;
    (* hierconn *) logic [31:0] \dut.base_q , \dut.addr_q , \dut.u_layout.offset_o ;
    (* hierconn *) logic [18:0] \dut.u_layout.block_i ;
    (* hierconn *) logic \dut.u_layout.double_i ;
    (* hierconn *) logic [23:0] \dut.length_q ;

    logic [Word-1:0] offered_q;
    always_ff @(posedge clk_i) begin
      if (mem_rsp_valid_i && mem_rsp_ready_o) begin
        offered_q <= mem_req_words_o == 5 ? mem_rsp_data_i[0+:Word] : mem_rsp_data_i[2*Word+:Word];
      end
    end

    wire busy = \dut.u_signer.u_any.busy ;
    wire [1:0] pace = {\dut.u_signer.u_any.stall , \dut.u_signer.hurry };
    wire [Word-1:0] tag = \dut.u_signer.u_any.answer_q ;
    wire [32+4*Word-1:0] request = \dut.u_signer.u_any.request_q ;
    // The memory address is a function of two of these, which saves comparing two dividers.
    wire [29:0] outward = {
      key_ready_o, cpu_req_ready_o, cpu_early_o, cpu_rsp_valid_o, mem_req_valid_o, mem_rsp_ready_o, alarm_o,
      \dut.u_layout.block_i , \dut.u_layout.double_i , mem_req_words_o};
    always_comb assert (mem_req_addr_o == \dut.u_layout.offset_o );
    wire [96:0] control = {
      \dut.state_q , \dut.double_q , \dut.speculate_q , \dut.base_q , \dut.addr_q , \dut.length_q , busy,
      \dut.u_signer.shown_q , \dut.u_signer.u_any.keyed , \dut.u_signer.u_any.u_handshake.offered_q };

`ifdef SIDELOCK_INDUCTION
    always_comb begin
      if (!rst_i) assert (\dut.u_signer.u_any.keyed == (\dut.state_q != 0) && busy >= (\dut.state_q == 4));
      if (!rst_i && busy) assert (\dut.signature_q == offered_q);
    end
`endif
  end

  always_comb begin
    signers_take_equally_long : assume (copy[0].pace == copy[1].pace);
    if (!rst_i && copy[0].busy) begin
      check_outcomes_agree : assume ((copy[0].tag == copy[0].offered_q) == (copy[1].tag == copy[1].offered_q));
      // Otherwise a secret could show in a check's outcome.
      requests_agree : assert (copy[0].request == copy[1].request);
    end
    if (!rst_i) begin
      outward_wires_agree : assert (copy[0].outward == copy[1].outward);
      expected_signatures_differ : cover (copy[0].alarm_o && copy[0].busy && copy[0].tag != copy[1].tag);
`ifdef SIDELOCK_INDUCTION
      inv_control : assert (copy[0].control == copy[1].control);
`endif
    end
  end
endmodule
