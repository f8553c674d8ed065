// Fetches blocks of code from an image that `sidelock install` wrote, and checks their signatures.
//
// The CPU names any byte of a block and gets the whole block: 32 bytes in the upper half of
// cpu_rsp_data_o, or 64 with double_i. Memory is asked for mem_req_words_o words of 16 bytes at an
// offset in the image's file: the block and then its signature. The first byte is always on top.
//
// With speculate_i a block is also shown before its check, under cpu_early_o. Nothing from it may
// take effect until cpu_rsp_valid_o: see verification_buffer.
module signed_code #(
    localparam int WordBits = 128
) (
    input logic clk_i,
    input logic rst_i,  // synchronous

    // Taken once after each reset: what the image's header says, from a loader that has unwrapped it.
    input  logic         key_valid_i,
    output logic         key_ready_o,
    input  logic [383:0] keys_i,
    input  logic         pmac_i,
    input  logic         encrypted_i,
    input  logic         double_i,
    input  logic [ 31:0] base_i,
    input  logic [ 23:0] length_i,
    input  logic         speculate_i,

    input  logic                  cpu_req_valid_i,
    output logic                  cpu_req_ready_o,
    input  logic [          31:0] cpu_req_addr_i,
    output logic                  cpu_early_o,
    output logic                  cpu_rsp_valid_o,
    input  logic                  cpu_rsp_ready_i,
    output logic [4*WordBits-1:0] cpu_rsp_data_o,

    output logic                  mem_req_valid_o,
    input  logic                  mem_req_ready_i,
    output logic [          31:0] mem_req_addr_o,
    output logic [           2:0] mem_req_words_o,
    input  logic                  mem_rsp_valid_i,
    output logic                  mem_rsp_ready_o,
    input  logic [5*WordBits-1:0] mem_rsp_data_i,

    // A check failed, or a block outside the image was asked for. Only reset clears it.
    output logic alarm_o
);
  typedef enum logic [2:0] {
    AwaitKey,
    Idle,
    Fetch,
    Receive,
    Check,
    Release,
    Alarm
  } state_e;

  state_e state_d, state_q;
  logic double_q, speculate_q;
  logic [31:0] base_q, addr_q;
  logic [23:0] length_q;
  logic [WordBits-1:0] signature_q;

  logic signer_key_ready, signer_ready, text_valid, tag_valid;
  logic [4*WordBits-1:0] text;
  logic [WordBits-1:0] tag;

  logic take_key, accept, received, in_image, authentic;
  logic [31:0] distance;
  assign take_key = key_valid_i && key_ready_o;
  assign accept = state_q == Idle && cpu_req_valid_i;
  assign received = mem_rsp_valid_i && mem_rsp_ready_o;
  assign distance = addr_q - base_q;
  assign in_image = distance < 32'(length_q);
  assign authentic = tag == signature_q;

  always_comb begin : control
    state_d = state_q;
    case (state_q)
      AwaitKey: if (take_key) state_d = Idle;
      Idle: if (accept) state_d = Fetch;
      Fetch: begin
        if (!in_image) state_d = Alarm;
        else if (mem_req_ready_i) state_d = Receive;
      end
      Receive: if (received) state_d = Check;
      Check: begin
        if (tag_valid && authentic) state_d = Release;
        else if (tag_valid) state_d = Alarm;
      end
      Release: if (cpu_rsp_ready_i) state_d = Idle;
      default: state_d = Alarm;
    endcase
  end

  logic [4*WordBits-1:0] block;
  logic [WordBits-1:0] signature;
  assign {block, signature} = double_q ? mem_rsp_data_i
      : {mem_rsp_data_i[3*WordBits+:2*WordBits], {2 * WordBits{1'b0}}, mem_rsp_data_i[2*WordBits+:WordBits]};

  always_ff @(posedge clk_i) begin : registers
    if (rst_i) begin
      state_q <= AwaitKey;
      {double_q, speculate_q, base_q, length_q, addr_q} <= '0;
    end else begin
      state_q <= state_d;
      if (take_key) {double_q, speculate_q, base_q, length_q} <= {double_i, speculate_i, base_i, length_i};
      if (accept) addr_q <= {cpu_req_addr_i[31:6], cpu_req_addr_i[5] && !double_q, 5'b0};
    end
    if (received) signature_q <= signature;
  end

  logic awaiting_key, receiving, releasing;
  assign awaiting_key = state_q == AwaitKey;
  assign receiving = state_q == Receive;
  assign releasing = state_q == Release;

  // The address in the signature stops splicing. The unit holds the text until the CPU has taken it.
  code_signer u_signer (
      .clk_i,
      .rst_i,
      .key_valid_i     (awaiting_key && key_valid_i),
      .key_ready_o     (signer_key_ready),
      .keys_i,
      .pmac_i,
      .encrypted_i,
      .double_i,
      .req_valid_i     (receiving && mem_rsp_valid_i),
      .req_ready_o     (signer_ready),
      .req_addr_i      (addr_q),
      .req_data_i      (block),
      .rsp_text_valid_o(text_valid),
      .rsp_text_o      (text),
      .rsp_valid_o     (tag_valid),
      .rsp_ready_i     (releasing && cpu_rsp_ready_i),
      .rsp_tag_o       (tag)
  );

  image_layout u_layout (
      .double_i(double_q),
      .block_i (double_q ? 19'(distance[23:6]) : distance[23:5]),
      .offset_o(mem_req_addr_o)
  );

  assign key_ready_o = awaiting_key && signer_key_ready;
  assign cpu_req_ready_o = state_q == Idle;
  assign cpu_early_o = speculate_q && state_q == Check && text_valid;
  assign cpu_rsp_valid_o = releasing;
  assign cpu_rsp_data_o = releasing || cpu_early_o ? text : '0;
  assign mem_req_valid_o = state_q == Fetch && in_image;
  assign mem_req_words_o = double_q ? 3'd5 : 3'd3;
  assign mem_rsp_ready_o = receiving && signer_ready;
  assign alarm_o = state_q == Alarm;

  logic unused_byte_in_block;
  assign unused_byte_in_block = ^cpu_req_addr_i[4:0];
endmodule
