// Signed data between a CPU and untrusted memory, after Rogers and Milenković.
//
// A line is signed with its address and sequence number. A page's table of those numbers is signed
// into a page root, and the page roots add up to the program root, which is on chip. Nothing is
// cached, so each request checks all three levels.
//
// REPAIRED = 0 is the published form, and it is BROKEN: `sidelock prove signed-data` forges a load
// from it. docs/schemes.md gives its five flaws; each use of REPAIRED below closes one.
//
// Memory is one 128-bit word wide, and an address is {region (3 bits), offset}. A line has its
// first word in the top bits. After a reset the engine takes keys that were never used before,
// and writes empty tables. Stores get no response.
module signed_data #(
    parameter  bit REPAIRED         = 1,
    parameter  int LINES            = 16,  // a power of two, as the next two are
    parameter  int PAGE_LINES       = 4,
    parameter  int NUMBERS_PER_WORD = 2,   // of a table; they share a major counter
    parameter  int NUMBER_BITS      = 16,
    parameter  bit ENCRYPTED        = 0,
    parameter  bit DOUBLE           = 0,   // 64-byte lines, not 32
    localparam int Words            = DOUBLE ? 4 : 2,
    localparam int LineBits         = $clog2(LINES),
    localparam int OffsetBits       = $clog2(LINES * Words)
) (
    input logic clk_i,
    input logic rst_i,  // synchronous

    input  logic         key_valid_i,
    output logic         key_ready_o,
    input  logic [383:0] key_i,        // from the top: for tweaks, signatures and pads

    input  logic                 cpu_req_valid_i,
    output logic                 cpu_req_ready_o,
    input  logic                 cpu_req_write_i,
    input  logic [ LineBits-1:0] cpu_req_addr_i,
    input  logic [128*Words-1:0] cpu_req_data_i,
    output logic                 cpu_rsp_valid_o,
    input  logic                 cpu_rsp_ready_i,
    output logic [128*Words-1:0] cpu_rsp_data_o,

    output logic                  mem_req_valid_o,
    input  logic                  mem_req_ready_i,
    output logic                  mem_req_write_o,
    output logic [OffsetBits+2:0] mem_req_addr_o,
    output logic [         127:0] mem_req_data_o,
    input  logic                  mem_rsp_valid_i,
    output logic                  mem_rsp_ready_o,
    input  logic [         127:0] mem_rsp_data_i,

    // A check failed or a major counter is exhausted. Only reset clears it.
    output logic alarm_o
);
  localparam int Pages = LINES / PAGE_LINES, TableWords = PAGE_LINES / NUMBERS_PER_WORD;
  // A word of a table: the major counter, above an entry {used bit, minor counter} for each line.
  localparam int EntryBits = NUMBER_BITS + 32'(REPAIRED), MajorShift = EntryBits * NUMBERS_PER_WORD;
  localparam int MajorBits = 128 - MajorShift < 88 - NUMBER_BITS ? 128 - MajorShift : 88 - NUMBER_BITS;
  localparam int IndexBits = $clog2(LINES + Words);
  localparam int WordShift = $clog2(Words), PageShift = $clog2(PAGE_LINES);
  localparam int EntryShift = $clog2(NUMBERS_PER_WORD), EntryMask = NUMBERS_PER_WORD - 1;

  if (LINES < 2 || LINES != 1 << LineBits || Pages * TableWords * NUMBERS_PER_WORD != LINES)
  begin : gen_bad_page
    LINES_PAGE_LINES_and_NUMBERS_PER_WORD_must_be_powers_of_two_in_that_order u_error ();
  end
  if (NUMBER_BITS < 1 || MajorBits < 1 || PAGE_LINES > 64) begin : gen_bad_number
    the_numbers_and_the_used_bits_must_fit_a_word u_error ();
  end

  typedef enum logic [3:0] {
    AwaitKey, Idle, Respond, Alarm,
    Fetch, Receive, Put,  // word index_q of region_q
    Sign,                 // sum_q ^= that word's signature
    Finish,               // the last step from sum_q to a line's signature or a page's root
    Signed,               // compare it, or write it
    Opened, Visit, Next, Raise
  } state_e;

  typedef enum logic [2:0] {Data, Signature, Table, Root, Used} region_e;

  // What the padding function says that a value is for.
  localparam logic [7:0] ForSubBlock = 0, ForSignature = 1, ForNumber = 2, ForTable = 3;
  localparam logic [7:0] ForPageRoot = 4, ForProgramRoot = 5;

  state_e state_q;
  region_e region_q;
  logic [383:0] keys_q;
  logic [127:0] program_root_q;

  logic starting_q, write_q, saving_q, overflow_q, called_q, prepared_q;
  logic [LineBits-1:0] line_q, target_q;
  logic [IndexBits-1:0] index_q;
  logic [127:0] sum_q, prepared_word_q, received_q, root_q, share_q, table_q[TableWords];
  logic [127:0] data_q[NUMBERS_PER_WORD*Words];  // the lines under one major counter
  logic [PAGE_LINES-1:0] used_q;

  wire [31:0] index = 32'(index_q), line = 32'(line_q), target = 32'(target_q);
  wire [31:0] page = line >> PageShift, in_page = target & PAGE_LINES - 1;
  wire [31:0] entry = target & EntryMask, first_word = entry << WordShift;
  wire [127:0] counters = table_q[in_page>>EntryShift];
  wire [127:0] major = 128'(counters[127:MajorShift]);
  wire [MajorShift-1:0] entries = counters[MajorShift-1:0];
  wire [EntryBits-1:0] own_entry = entries[EntryBits*entry+:EntryBits];
  wire [NUMBER_BITS-1:0] minor = own_entry[NUMBER_BITS-1:0];
  wire [87:0] number = 88'({major[MajorBits-1:0], minor});
  wire used = REPAIRED ? own_entry[EntryBits-1] : used_q[in_page];
  wire [31:0] line_address = target << WordShift + 4;
  wire [LineBits-1:0] first_sibling = LineBits'(line & ~EntryMask);

  wire overflows = REPAIRED && state_q == Opened && write_q && &minor;
  wire exhausted = state_q == Raise && overflow_q && major >= 128'({MajorBits{1'b1}});
  wire [NUMBER_BITS-1:0] next_minor = minor + 1'b1;
  wire [EntryBits-1:0] next_entry = EntryBits'({1'b1, next_minor});
  logic [127:0] raised;

  assign raised[127:MajorShift] = counters[127:MajorShift] + (128 - MajorShift)'(overflow_q);
  for (genvar i = 0; i < NUMBERS_PER_WORD; i++) begin : gen_entry
    assign raised[EntryBits*i+:EntryBits] = entry == i ? next_entry : entries[EntryBits*i+:EntryBits];
  end

  // The word that region_q and index_q point at: where it lies, and what it is signed with.
  logic [31:0] offset, count;
  logic [127:0] word, tweak;
  wire [127:0] data_word = data_q[first_word+index], table_word = table_q[index];

  always_comb begin : locate
    {offset, count, word, tweak} = {page, 32'd1, 128'(used_q), 128'd0};
    case (region_q)
      Data: begin
        {offset, count, word} = {(target << WordShift) + index, 32'(Words), data_word};
        tweak = {ForSubBlock, REPAIRED ? number : 88'd0, offset << 4};
      end
      Signature: {offset, word} = {target, sum_q};
      Table: begin
        {offset, count, word} = {(page << PageShift - EntryShift) + index, 32'(TableWords), table_word};
        tweak = {ForTable, 88'd0, offset << 4};
      end
      Root: begin
        {offset, word} = saving_q ? {page, root_q} : {index, received_q};
        tweak = {ForProgramRoot, 88'd0, offset};
      end
      default: ;
    endcase
  end

  // A step may first prepare a word with AES: a tweak, a pad, or the published number term.
  wire at_last = index == count - 1;
  wire pads = ENCRYPTED && (state_q == Fetch || state_q == Put) && region_q <= Signature;
  wire masks_root = REPAIRED && state_q == Finish && region_q == Table;
  wire adds_number = !REPAIRED && state_q == Finish && region_q == Data;
  wire signs = masks_root || state_q == Sign && (REPAIRED || region_q != Root);
  wire prepares = (pads || adds_number || signs) && !prepared_q;
  wire calls = prepares || signs;

  logic aes_valid;
  logic [127:0] key, block, cipher;
  wire [127:0] tweak_key = keys_q[383:256], signing_key = keys_q[255:128], pad_key = keys_q[127:0];

  always_comb begin : choose_operands
    if (prepared_q) {key, block} = {signing_key, prepared_word_q ^ (masks_root ? sum_q : word)};
    else if (masks_root) {key, block} = {tweak_key, ForPageRoot, 88'd0, page};
    else if (adds_number) {key, block} = {tweak_key, ForNumber, number, 32'd0};
    else if (signs) {key, block} = {tweak_key, tweak};
    else if (region_q == Data) {key, block} = {pad_key, ForSubBlock, number, offset << 4};
    else {key, block} = {pad_key, ForSignature, number, line_address};
  end

  aes u_aes (
      .clk_i,
      .rst_i,
      .start_i(calls && !called_q),
      .key_i  (key),
      .block_i(block),
      .valid_o(aes_valid),
      .block_o(cipher)
  );

  wire answered = called_q && aes_valid;
  wire [127:0] pad = ENCRYPTED && region_q <= Signature ? prepared_word_q : '0;
  wire [127:0] share = signs ? cipher : word;

  assign key_ready_o = state_q == AwaitKey;
  assign cpu_req_ready_o = state_q == Idle;
  assign cpu_rsp_valid_o = state_q == Respond;
  assign mem_req_valid_o = (state_q == Fetch || state_q == Put) && !prepares;
  assign mem_req_write_o = state_q == Put && !prepares;
  assign mem_rsp_ready_o = state_q == Receive;
  assign alarm_o = state_q == Alarm;

  // Between transfers these registers hold unchecked data and expected signatures.
  assign mem_req_addr_o = mem_req_valid_o ? {region_q, OffsetBits'(offset)} : '0;
  assign mem_req_data_o = mem_req_write_o ? word ^ pad : '0;
  for (genvar i = 0; i < Words; i++) begin : gen_response
    assign cpu_rsp_data_o[128*(Words-1-i)+:128] = cpu_rsp_valid_o && used ? data_q[first_word+i] : '0;
  end

  task automatic go(input state_e state, input region_e region);
    state_q  <= state;
    region_q <= region;
    index_q  <= '0;
    if (state == Sign) sum_q <= '0;
  endtask

  always_ff @(posedge clk_i) begin
    if (calls) called_q <= !answered;
    if (prepares) begin
      if (answered) {prepared_q, prepared_word_q} <= {1'b1, cipher};
    end else if (!calls || answered) begin
      case (state_q)
        AwaitKey: if (key_valid_i) begin
          {keys_q, starting_q, saving_q} <= {key_i, 2'b11};
          {program_root_q, share_q, line_q, used_q} <= '0;
          for (int i = 0; i < TableWords; i++) table_q[i] <= '0;
          go(Sign, Table);
        end
        Idle: if (cpu_req_valid_i) begin
          {write_q, line_q, target_q} <= {cpu_req_write_i, cpu_req_addr_i, cpu_req_addr_i};
          {starting_q, saving_q, overflow_q, sum_q} <= '0;
          for (int i = 0; i < NUMBERS_PER_WORD * Words; i++) begin  // a sibling's is read over it
            data_q[i] <= cpu_req_data_i[128*(Words-1-i%Words)+:128];
          end
          go(Fetch, Root);
        end
        Fetch: if (mem_req_ready_i) {state_q, prepared_q} <= {Receive, 1'b0};
        Receive: if (mem_rsp_valid_i) begin
          received_q <= mem_rsp_data_i ^ pad;
          if (region_q == Data) data_q[first_word+index] <= mem_rsp_data_i ^ pad;
          if (region_q == Table) table_q[index] <= mem_rsp_data_i;
          if (region_q == Used) used_q <= mem_rsp_data_i[PAGE_LINES-1:0];
          if (region_q == Root) state_q <= Sign;
          else if (!at_last) {state_q, index_q} <= {Fetch, index_q + 1'b1};
          else if (region_q == Data) go(Fetch, Signature);
          else if (region_q == Used) state_q <= |mem_rsp_data_i[127:PAGE_LINES] ? Alarm : Opened;
          else go(Sign, region_q == Table ? Table : Data);
        end
        Sign: begin
          {sum_q, index_q, prepared_q} <= {sum_q ^ share, index_q + 1'b1, 1'b0};
          if (region_q != Root) begin
            if (at_last) state_q <= Finish;
          end else if (saving_q) begin
            program_root_q <= program_root_q ^ share_q ^ share;
            line_q <= line_q + LineBits'(PAGE_LINES);
            go(starting_q && page != Pages - 1 ? Sign : Idle, Table);
          end else begin
            if (index == page) {root_q, share_q} <= {received_q, share};
            state_q <= index == Pages - 1 ? Signed : Fetch;
          end
        end
        Finish: begin
          if (masks_root) sum_q <= cipher;
          if (adds_number) sum_q <= sum_q ^ prepared_word_q;
          {state_q, prepared_q} <= {Signed, 1'b0};
        end
        Signed: if (saving_q) begin
          if (region_q == Table) root_q <= sum_q;
          go(Put, region_q);
        end else begin
          if (region_q == Root) go(Fetch, Table);
          else if (region_q == Table) go(REPAIRED ? Opened : Fetch, Used);
          else state_q <= write_q ? Next : Respond;
          if (sum_q != (region_q == Root ? program_root_q : region_q == Table ? root_q : received_q)) begin
            state_q <= Alarm;
          end
        end
        Opened: if (overflows) begin
          // The major counter will rise, so the other lines under it must be signed again.
          {overflow_q, target_q} <= {1'b1, first_sibling};
          state_q <= Visit;
        end else begin
          go(write_q ? Raise : used ? Fetch : Respond, Data);
        end
        Respond: if (cpu_rsp_ready_i) state_q <= Idle;
        Visit: go(target_q == line_q || !used ? Next : saving_q ? Sign : Fetch, Data);
        Next: if (entry != NUMBERS_PER_WORD - 1) begin
          {state_q, target_q} <= {Visit, target_q + 1'b1};
        end else begin
          target_q <= line_q;
          go(saving_q ? Sign : Raise, Table);
        end
        Raise: begin
          table_q[in_page>>EntryShift] <= raised;
          {saving_q, used_q} <= {1'b1, used_q | PAGE_LINES'(1) << in_page};
          go(Sign, Data);
          if (exhausted) state_q <= Alarm;
        end
        Put: if (mem_req_ready_i) begin
          prepared_q <= 1'b0;
          if (!at_last) index_q <= index_q + 1'b1;
          else if (region_q == Data) go(Put, Signature);
          else if (region_q == Table) go(Put, Root);
          else if (region_q == Root && !REPAIRED) go(Put, Used);
          else if (region_q != Signature) go(Sign, Root);
          else if (!overflow_q) go(Sign, Table);
          else if (target_q != line_q) state_q <= Next;
          else {state_q, target_q} <= {Visit, first_sibling};
        end
        default: state_q <= Alarm;
      endcase
    end
    if (rst_i) begin
      {called_q, prepared_q} <= '0;
      state_q <= AwaitKey;
    end
  end
endmodule
