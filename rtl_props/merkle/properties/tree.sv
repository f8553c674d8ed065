// Soundness or completeness of `merkle`, along the path of one address that the solver picks.

// Stands in for the hash unit.
module aes_hash #(
    parameter  int WORDS     = 4,
    parameter  int WORD_BITS = 128,
    localparam int CountBits = $clog2(WORDS + 1)
) (
    input  logic clk_i, rst_i, req_valid_i, rsp_ready_i,
    output logic req_ready_o, rsp_valid_o,
    input  logic [CountBits-1:0] req_words_i,
    input  logic [WORD_BITS*WORDS-1:0] req_data_i,
    output logic [WORD_BITS-1:0] rsp_digest_o
);
  any_unit #(CountBits + WORD_BITS * WORDS, WORD_BITS, 1'b0) u_any (
      .*, .key_valid_i(1'b0), .key_ready_o(), .request_i({req_words_i, req_data_i}), .answer_o(rsp_digest_o));
endmodule

module merkle_property #(
    parameter  int LINES    = 64,
    parameter  int WORDS    = 4,
    parameter  int DEPTH    = 6,
    parameter  int Latency  = 127,
    parameter  int Word     = 128,
    localparam int DataBits = Word * WORDS,
    localparam int AddrBits = $clog2(LINES)
) (
    input logic clk, cpu_valid, cpu_write, cpu_take, mem_ready, mem_reply,
    input logic [AddrBits-1:0] cpu_address,
    input logic [DataBits-1:0] cpu_write_data, mem_read_data
);
  localparam int LevelBits = DEPTH > 0 ? $clog2(DEPTH + 1) : 1;
  localparam int MemAddrBits = LevelBits + AddrBits;
  localparam int HashWords = WORDS > 2 ? WORDS : 2;
  localparam int CountBits = $clog2(HashWords + 1);

  logic rst = 1'b1;
  always_ff @(posedge clk) rst <= 1'b0;

  logic cpu_ready, cpu_release, mem_valid, mem_write, mem_take, alarm, reading_q, writing, mem_waiting;
  (* keep *) logic [MemAddrBits-1:0] mem_address;
  (* keep *) logic [DataBits-1:0] cpu_read_data, mem_write_data;

  merkle #(.LINES(LINES), .WORDS(WORDS), .DEPTH(DEPTH), .WORD_BITS(Word)) dut (
      .clk_i(clk), .rst_i(rst), .alarm_o(alarm),
      .cpu_req_valid_i(cpu_valid), .cpu_req_ready_o(cpu_ready), .cpu_req_write_i(cpu_write),
      .cpu_req_addr_i(cpu_address), .cpu_req_data_i(cpu_write_data),
      .cpu_rsp_valid_o(cpu_release), .cpu_rsp_ready_i(cpu_take), .cpu_rsp_data_o(cpu_read_data),
      .mem_req_valid_o(mem_valid), .mem_req_ready_i(mem_ready), .mem_req_write_o(mem_write),
      .mem_req_addr_o(mem_address), .mem_req_data_o(mem_write_data),
      .mem_rsp_valid_i(mem_reply), .mem_rsp_ready_o(mem_take), .mem_rsp_data_i(mem_read_data));

  `include "../../tag_check/buses.svh"

  (* anyconst *) logic [AddrBits-1:0] watched;

  // Flattening joins a hierconn wire to the design's wire of the same full name.
  (* hierconn *) logic \dut.hashed , \dut.checking_q , \dut.clearing_q , \dut.u_hash.u_any.delaying ;
  (* hierconn *) logic \dut.u_hash.u_any.busy , \dut.u_hash.u_any.stall ;
  (* hierconn *) logic [LevelBits-1:0] \dut.level_q ;
  (* hierconn *) logic [AddrBits-1:0] \dut.addr_q ;
  (* hierconn *) logic [CountBits+HashWords*Word-1:0] \dut.u_hash.u_any.request_q ;
  (* hierconn *) logic [Word-1:0] \dut.u_hash.u_any.answer_q ;

  wire mac_delaying = \dut.u_hash.u_any.delaying ;
  wire checking = \dut.checking_q , clearing = \dut.clearing_q ;
  wire [LevelBits-1:0] level = \dut.level_q ;
  wire [AddrBits-1:0] addr = \dut.addr_q ;
  wire [CountBits-1:0] words = \dut.u_hash.u_any.request_q >> HashWords * Word;
  (* keep *) wire hashed = !rst && \dut.u_hash.u_any.busy && \dut.hashed ;
  (* keep *) wire [HashWords*Word-1:0] message = \dut.u_hash.u_any.request_q ;
  (* keep *) wire [Word-1:0] digest = \dut.u_hash.u_any.answer_q ;

`ifdef PROPERTY_SOUNDNESS
  localparam bit CollisionFree = 1'b1;
`else
  localparam bit CollisionFree = 1'b0;
`endif

  // The stand-in remembers the latest hash of the watched line (0), of its neighbour (1), which only
  // completeness needs, and of each pair above them.
  for (genvar s = 0; s < (CollisionFree ? 1 : 2); s++) begin : gen_line
    logic valid;
    logic [DataBits-1:0] line;
    logic [Word-1:0] hash;
    ideal_hash #(DataBits, Word, CollisionFree) u_ideal (
        .clk_i(clk), .rst_i(rst), .hashed_i(hashed && words == WORDS),
        .keep_i(!checking && level == 0 && (clearing || addr == (watched ^ s))),
        .message_i(message[DataBits-1:0]), .digest_i(digest),
        .valid_o(valid), .message_o(line), .digest_o(hash));
  end

  logic [DEPTH:0] on_path, known;
  logic [(DEPTH+1)*Word-1:0] hashes;
  logic [(DEPTH+1)*2*Word-1:0] pairs;
  assign on_path[0] = clearing || addr == watched;
  assign {known[0], hashes[0+:Word], pairs[0+:2*Word]} = {gen_line[0].valid, gen_line[0].hash, {2 * Word{1'b0}}};

  for (genvar l = 1; l <= DEPTH; l++) begin : gen_pair
    assign on_path[l] = clearing || addr >> l == watched >> l;
    ideal_hash #(2 * Word, Word, CollisionFree) u_ideal (
        .clk_i(clk), .rst_i(rst), .hashed_i(hashed && words == 2),
        .keep_i(!checking && level == l && on_path[l]),
        .message_i(message[2*Word-1:0]), .digest_i(digest),
        .valid_o(known[l]), .message_o(pairs[l*2*Word+:2*Word]), .digest_o(hashes[l*Word+:Word]));
  end

`ifdef SIDELOCK_INDUCTION
  `include "invariants.svh"
`endif
`ifdef PROPERTY_SOUNDNESS
  `include "soundness.svh"
`else
  `include "completeness.svh"
`endif

`ifdef SIDELOCK_PROMPT
  // A first, quick search for a trace: nobody keeps the design waiting.
  always_comb assume (cpu_valid && cpu_take && mem_ready && mem_reply && !\dut.u_hash.u_any.stall );
`endif
endmodule
