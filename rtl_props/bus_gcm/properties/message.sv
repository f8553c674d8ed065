// gcm_message gives gcm one message for each request: its IV and direction, then its associated data
// and its blocks in order. The response is gcm's blocks in order with gcm's tag, and holds until taken.

// Stands in for gcm as its `sequence` property shows it: whole blocks at any pace, and then any tag.
module gcm #(
    parameter int LENGTH_BITS = 32
) (
    input  logic clk_i, rst_i, key_valid_i, start_valid_i, start_decrypt_i, in_valid_i, out_ready_i, tag_ready_i,
    output logic key_ready_o, start_ready_o, in_ready_o, out_valid_o, tag_valid_o,
    input  logic [127:0] key_i, in_data_i,
    input  logic [95:0] start_iv_i,
    input  logic [LENGTH_BITS-1:0] start_aad_bytes_i, start_text_bytes_i,
    output logic [127:0] out_data_o, tag_o
);
  (* anyseq *) logic willing;
  (* anyseq *) logic [257:0] anything;
  logic active_q;
  wire hurried = in_valid_i && out_ready_i;
  logic [LENGTH_BITS-4:0] left_q;

  assign {key_ready_o, out_valid_o, out_data_o, tag_o} = anything;
  assign start_ready_o = !active_q && willing;
  assign in_ready_o = active_q && left_q != 0 && willing && out_ready_i;
  assign tag_valid_o = active_q && left_q == 0 && willing;

  wire starts = start_valid_i && start_ready_o, takes = in_valid_i && in_ready_o;
  wire [2*LENGTH_BITS+96:0] header = {start_decrypt_i, start_iv_i, start_aad_bytes_i, start_text_bytes_i};
  wire [260:0] passed_on = {key_valid_i, key_ready_o, key_i, starts, tag_valid_o, tag_ready_i, tag_o};

  always_ff @(posedge clk_i) begin
    active_q <= !rst_i && (starts || active_q && !(tag_valid_o && tag_ready_i));
    left_q <= starts ? (start_aad_bytes_i >> 4) + (start_text_bytes_i >> 4) : left_q - takes;
  end
endmodule

module gcm_message_property #(
    parameter  int BLOCKS     = 4,
    localparam int LengthBits = $clog2(16 * BLOCKS + 1)
) (
    input logic clk_i, key_valid_i, req_valid_i, req_decrypt_i, rsp_ready_i,
    input logic [127:0] key_i, req_aad_i,
    input logic [95:0] req_iv_i,
    input logic [128*BLOCKS-1:0] req_data_i
);
  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  logic key_ready_o, req_ready_o, rsp_valid_o;
  logic [128*BLOCKS-1:0] rsp_data_o;
  logic [127:0] rsp_tag_o;

  gcm_message #(.BLOCKS(BLOCKS)) dut (.*);

  (* hierconn *) logic \dut.u_gcm.takes , \dut.u_gcm.active_q , \dut.u_gcm.hurried , \dut.u_gcm.start_ready_o ;
  (* hierconn *) logic [LengthBits-4:0] \dut.u_gcm.left_q ;
  (* hierconn *) logic [2*LengthBits+96:0] \dut.u_gcm.header ;
  (* hierconn *) logic [260:0] \dut.u_gcm.passed_on ;
  (* hierconn *) logic [127:0] \dut.u_gcm.in_data_i , \dut.u_gcm.out_data_o ;
  (* hierconn *) logic [128*(BLOCKS+1)-1:0] \dut.queue_q ;

  wire accepts = req_valid_i && req_ready_o;
  wire active = !rst_i && \dut.u_gcm.active_q ;
  wire [LengthBits-4:0] left = \dut.u_gcm.left_q ;
  wire [128*(BLOCKS+1)-1:0] request = {req_aad_i, req_data_i};

  // Block i counts from the last, and becomes its result once gcm has taken it.
  for (genvar i = 0; i <= BLOCKS; i++) begin : gen_block
    logic [127:0] block_q;
    wire is_taken = \dut.u_gcm.takes && left == i + 1;

    always_ff @(posedge clk_i) begin
      if (accepts) block_q <= request[128*i+:128];
      else if (is_taken) block_q <= \dut.u_gcm.out_data_o ;
    end

    always_comb if (!rst_i && is_taken) assert (\dut.u_gcm.in_data_i == block_q);
    if (i < BLOCKS) begin : gen_text
      always_comb if (!rst_i && rsp_valid_o) assert (rsp_data_o[128*i+:128] == block_q);
    end
`ifdef SIDELOCK_INDUCTION
    for (genvar l = 0; l <= BLOCKS + 1; l++) begin : gen_left
      always_comb if (active && left == l) assert (\dut.queue_q [128*((i+BLOCKS+1-l)%(BLOCKS+1))+:128] == block_q);
    end
`endif
  end

  always_comb begin
    if (!rst_i) begin
      handshakes_are_passed_on : assert (
          \dut.u_gcm.passed_on == {key_valid_i, key_ready_o, key_i, accepts, rsp_valid_o, rsp_ready_i, rsp_tag_o});
      only_gcm_sets_the_pace : assert (\dut.u_gcm.hurried && req_ready_o == \dut.u_gcm.start_ready_o );
      if (accepts) message_is_the_request : assert (
          \dut.u_gcm.header == {req_decrypt_i, req_iv_i, LengthBits'(16), LengthBits'(16 * BLOCKS)});
`ifdef SIDELOCK_INDUCTION
      if (active) inv_left : assert (left <= BLOCKS + 1);
`endif
      response : cover (rsp_valid_o);
    end
  end
endmodule
