// code_signer follows the equations in its header in all eight modes, whatever function AES is, and
// keeps the handshake that its stand-in has.
//
// The solver picks keys, a mode and a request, and what AES gives for each call in the equations.
module code_signer_property (
    input logic clk_i, key_valid_i, pmac_i, encrypted_i, double_i, req_valid_i, rsp_ready_i,
    input logic [383:0] keys_i,
    input logic [31:0] req_addr_i,
    input logic [511:0] req_data_i
);
  localparam logic [2:0] NoKey = 0, Idle = 1, Pad = 2, Tweak = 3, Sign = 4, Mask = 5, Done = 6;

  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  logic key_ready_o, req_ready_o, rsp_text_valid_o, rsp_valid_o;
  logic [511:0] rsp_text_o;
  logic [127:0] rsp_tag_o;

  code_signer dut (.*);

  (* hierconn *) logic [255:0] \dut.u_aes.u_call.arguments_q ;
  (* hierconn *) logic [127:0] \dut.cipher , \dut.key1_q , \dut.key2_q , \dut.key3_q ;
  (* hierconn *) logic \dut.aes_valid , \dut.started_q , \dut.pmac_q , \dut.encrypted_q , \dut.double_q ;
  (* hierconn *) logic \dut.u_aes.u_call.called_q ;
  (* hierconn *) logic [31:0] \dut.addr_q ;
  (* hierconn *) logic [2:0] \dut.step_q ;
  (* hierconn *) logic [1:0] \dut.index_q ;

  (* anyconst *) logic pmac, encrypted, double;
  (* anyconst *) logic [127:0] key1, key2, key3, mask;
  (* anyconst *) logic [31:0] address;
  (* anyconst *) logic [511:0] data;

  wire [255:0] call = \dut.u_aes.u_call.arguments_q ;
  wire [127:0] cipher = \dut.cipher ;
  wire answered = !rst_i && \dut.aes_valid ;
  wire [2:0] step = \dut.step_q ;
  wire [1:0] index = \dut.index_q ;

  logic keyed_q, busy_q, watching_q, held_q, text_held_q, right_keys_q;
  logic [511:0] text;
  logic [639:0] sums;  // the signature of the first i words
  assign sums[127:0] = '0;

  for (genvar i = 0; i < 4; i++) begin : gen_word
    (* anyconst *) logic [127:0] pad, tweak, term;
    wire [127:0] place = {96'b0, address + 32'(16 * i)};
    wire [127:0] stored = data[511-128*i-:128], sum = sums[128*i+:128];
    wire [127:0] word = encrypted && (double || i < 2) ? stored ^ pad : stored;
    wire [127:0] mixed_in = pmac || i == 0 ? tweak : sum;
    wire pads = call == {key3, place}, tweaks = call == {key1, place}, signs = call == {key2, word ^ mixed_in};
    assign text[511-128*i-:128] = word;
    assign sums[128*(i+1)+:128] = pmac ? sum ^ term : term;

    always_comb begin
      if (answered && pads) assume (cipher == pad);
      if (answered && tweaks) assume (cipher == tweak);
      if (answered && signs) assume (cipher == term);
`ifdef SIDELOCK_INDUCTION
      if (!rst_i && watching_q && step == Pad) assert (rsp_text_o[511-128*i-:128] == (i < index ? word : stored));
      if (!rst_i && watching_q && step <= Sign && index == i) begin
        assert (rsp_tag_o == (step == Pad ? '0 : sum));
        if (\dut.started_q ) assert (step == Pad ? pads : step == Tweak ? tweaks : signs);
        else if (step == Sign) assert (answered && cipher == mixed_in);
      end
`endif
    end
  end

  wire [127:0] signature = double ? sums[512+:128] : sums[256+:128];
  wire masks = call == {key3, 8'd1, 88'b0, address};

  always_ff @(posedge clk_i) begin
    {held_q, text_held_q} <= rst_i || rsp_valid_o && rsp_ready_i ? '0 : {rsp_valid_o, rsp_text_valid_o};
    if (key_valid_i && key_ready_o) begin
      keyed_q <= 1'b1;
      right_keys_q <= {keys_i, pmac_i, encrypted_i, double_i} == {key1, key2, key3, pmac, encrypted, double};
    end
    if (req_valid_i && req_ready_o) begin
      {busy_q, watching_q} <= {1'b1, right_keys_q && {req_addr_i, req_data_i} == {address, data}};
    end
    if (rst_i || rsp_valid_o && rsp_ready_i) {busy_q, watching_q} <= '0;
    if (rst_i) keyed_q <= 1'b0;
  end

  always_comb begin
    if (answered && masks) assume (cipher == mask);
    if (!rst_i) begin
      one_request_at_a_time : assert (req_ready_o == (keyed_q && !busy_q) && key_ready_o == !keyed_q);
      text_comes_first : assert (rsp_valid_o <= rsp_text_valid_o && rsp_text_valid_o <= busy_q);
      answer_is_held : assert (rsp_valid_o >= held_q && rsp_text_valid_o >= text_held_q);
      if (watching_q && rsp_text_valid_o) text_is_decrypted : assert (rsp_text_o == text);
      if (watching_q && rsp_valid_o) tag_is_the_signature : assert (rsp_tag_o == (encrypted ? signature ^ mask : signature));
      a_block_is_signed : cover (watching_q && rsp_valid_o);

`ifdef SIDELOCK_INDUCTION
      inv_step : assert (step <= Done && busy_q == (step > Idle) && (step >= Pad && step <= Mask || !\dut.started_q ));
      if (\dut.started_q ) inv_called : assert (\dut.u_aes.u_call.called_q );
      if (keyed_q && right_keys_q) inv_keys : assert (
          {\dut.key1_q , \dut.key2_q , \dut.key3_q , \dut.pmac_q , \dut.encrypted_q , \dut.double_q }
          == {key1, key2, key3, pmac, encrypted, double});
      if (watching_q) begin
        inv_request : assert (busy_q && right_keys_q && \dut.addr_q == address && (double || index < 2));
        if (step == Pad || step == Mask) inv_encrypted : assert (encrypted);
        if (step == Tweak) inv_tweak : assert (pmac || index == 0);
        if (step == Mask) inv_mask : assert (index == 0 && rsp_tag_o == signature && (masks || !\dut.started_q ));
      end
`endif
    end
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner.
  always_comb begin
    assume (key_valid_i && req_valid_i && {req_addr_i, req_data_i} == {address, data});
    assume (keys_i == {128'd1, 128'd2, 128'd3} && address == 64 && data == {4{128'd5}});
  end
`endif
endmodule
