// No handshake of code_signer depends on its keys, a request's address or data, or what AES gives.
//
// Two copies differ in all of those. They share the mode and their partners, and AES takes equally long.
module code_signer_timing (
    input logic clk_i, key_valid_i, pmac_i, encrypted_i, double_i, req_valid_i, rsp_ready_i
);
  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  for (genvar c = 0; c < 2; c++) begin : copy
    (* anyseq *) logic [383:0] keys_i;
    (* anyseq *) logic [31:0] req_addr_i;
    (* anyseq *) logic [511:0] req_data_i;
    logic key_ready_o, req_ready_o, rsp_text_valid_o, rsp_valid_o;

    code_signer dut (.*, .rsp_text_o(), .rsp_tag_o());

    (* hierconn *) logic \dut.u_aes.u_call.finish , \dut.u_aes.u_call.called_q , \dut.aes_valid ;
    (* hierconn *) logic \dut.started_q , \dut.pmac_q , \dut.encrypted_q , \dut.double_q ;
    (* hierconn *) logic [2:0] \dut.step_q ;
    (* hierconn *) logic [1:0] \dut.index_q ;

    wire finish = \dut.u_aes.u_call.finish ;
    wire [3:0] handshakes = {key_ready_o, req_ready_o, rsp_text_valid_o, rsp_valid_o};
    wire [5:0] control = {\dut.step_q , \dut.started_q , \dut.u_aes.u_call.called_q , \dut.aes_valid };
    wire [2:0] mode = key_ready_o ? '0 : {\dut.pmac_q , \dut.encrypted_q , \dut.double_q };
    wire [1:0] index = key_ready_o || req_ready_o ? '0 : \dut.index_q ;
  end

  always_comb begin
    aes_takes_equally_long : assume (copy[0].finish == copy[1].finish);
    if (!rst_i) begin
      handshakes_agree : assert (copy[0].handshakes == copy[1].handshakes);
      a_request_is_taken : cover (copy[0].rsp_text_valid_o && copy[0].keys_i != copy[1].keys_i);
`ifdef SIDELOCK_INDUCTION
      inv_control : assert (
          {copy[0].control, copy[0].mode, copy[0].index} == {copy[1].control, copy[1].mode, copy[1].index});
      if (copy[0].key_ready_o || copy[0].req_ready_o) inv_at_rest : assert (!copy[0].control[2]);
`endif
    end
  end
endmodule
