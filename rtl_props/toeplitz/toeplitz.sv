// The Toeplitz memory checker between a CPU and untrusted memory. It does not encrypt.
//
// Lines form groups. A group has one value on chip, which changes with each store and keys the
// tags of all its lines, so a store re-keys its siblings' tags without reading their data.
//
//   REPAIRED = 1   tag = CMAC(index, data) ^ CMAC'(index, epoch), where no epoch comes twice
//   REPAIRED = 0   tag = B * CMAC(data), for a secret circulant matrix B. This is the published
//                  form, and it is BROKEN: `sidelock prove toeplitz` forges a load from it.
//
// Memory is one 128-bit word wide. An address is {region (3 bits), offset}: word w of line i is at
// offset i * WORDS + w of region 0, and its tag at offset i of region 1. A line has its first word
// in the top bits. After a reset the engine takes keys that were never used before, and fills
// memory with zeros. Stores get no response.
module toeplitz #(
    parameter  bit REPAIRED   = 1,
    parameter  int LINES      = 16,  // a power of two, as GROUP is
    parameter  int WORDS      = 4,   // in a line
    parameter  int GROUP      = 4,   // lines in a group
    parameter  int EPOCH_BITS = 64,
    localparam int Keys       = REPAIRED ? 2 : 1,
    localparam int LineBits   = $clog2(LINES),
    localparam int OffsetBits = $clog2(LINES * WORDS)
) (
    input logic clk_i,
    input logic rst_i,  // synchronous

    input  logic                key_valid_i,
    output logic                key_ready_o,
    input  logic [128*Keys-1:0] key_i,        // for data, and below it for epochs

    // Secret and uniform. Only the published form asks.
    input  logic         random_valid_i,
    output logic         random_ready_o,
    input  logic [127:0] random_i,

    input  logic                 cpu_req_valid_i,
    output logic                 cpu_req_ready_o,
    input  logic                 cpu_req_write_i,
    input  logic [ LineBits-1:0] cpu_req_addr_i,
    input  logic [128*WORDS-1:0] cpu_req_data_i,
    output logic                 cpu_rsp_valid_o,
    input  logic                 cpu_rsp_ready_i,
    output logic [128*WORDS-1:0] cpu_rsp_data_o,

    output logic                  mem_req_valid_o,
    input  logic                  mem_req_ready_i,
    output logic                  mem_req_write_o,
    output logic [OffsetBits+2:0] mem_req_addr_o,
    output logic [         127:0] mem_req_data_o,
    input  logic                  mem_rsp_valid_i,
    output logic                  mem_rsp_ready_o,
    input  logic [         127:0] mem_rsp_data_i,

    // A check failed or the epochs are exhausted. Only reset clears it.
    output logic alarm_o
);
  localparam int Groups = LINES / GROUP, MemberBits = $clog2(GROUP), WordBits = $clog2(WORDS + 1);
  localparam int ValueBits = REPAIRED ? EPOCH_BITS : 128;

  if (LINES != 1 << LineBits || GROUP != 1 << MemberBits || GROUP < 2 || GROUP > LINES)
  begin : gen_bad_group
    LINES_and_GROUP_must_be_powers_of_two_from_2 u_error ();
  end
  if (WORDS < 1 || EPOCH_BITS < 1 || EPOCH_BITS > 128) begin : gen_bad_size
    WORDS_starts_at_1_and_EPOCH_BITS_is_1_to_128 u_error ();
  end

  typedef enum logic [4:0] {
    AwaitKey, DataSubkey, EpochSubkey, Idle, Respond, Alarm,
    Fetch, Receive, Put,            // word_q of target_q; word WORDS is the tag
    Hash, HashIndex, HashWord,      // tag_q = the line's CMAC
    MaskIndex, MaskOld, MaskNew,    // repaired: XOR an epoch's mask onto tag_q
    Scale, Rescale,                 // published: multiply tag_q by B, or by B's change
    Invert, Square, Divide,         // published: that change, with 1 / B as B^127
    Tagged, Refresh, Visit, Next
  } state_e;

  // A store checks its line, gathers the siblings' tags, seals its line and re-keys those tags.
  typedef enum logic [2:0] {Start, Check, Gather, Seal, Rekey} phase_e;

  state_e state_q;
  phase_e phase_q;
  logic [128*Keys-1:0] keys_q;
  logic [127:0] data_subkey_q, epoch_subkey_q;
  logic [ValueBits-1:0] values_q[Groups], old_value_q;  // B, or the epoch
  logic [EPOCH_BITS-1:0] stores_q;

  logic write_q, called_q;
  logic [LineBits-1:0] line_q, target_q;
  logic [WordBits-1:0] word_q;
  logic [2:0] squarings_q;
  logic [128*WORDS-1:0] data_q, new_data_q;
  logic [127:0] tags_q[GROUP], tag_q, chain_q, power_q, change_q;

  wire [31:0] group = 32'(target_q) >> MemberBits;
  wire [MemberBits-1:0] member = target_q[MemberBits-1:0];
  wire [LineBits-1:0] first_member = line_q >> MemberBits << MemberBits;
  wire [127:0] value = 128'(values_q[group]);
  wire at_last_word = word_q == WordBits'(WORDS - 1), at_tag = word_q == WordBits'(WORDS);
  wire exhausted = REPAIRED && state_q == Refresh && phase_q == Gather && &stores_q;
  wire rekeys = state_q == Put && phase_q == Rekey;

  // A matrix has an inverse exactly when its weight is odd.
  wire [ValueBits-1:0] invertible = ValueBits'(random_i ^ 128'(~^random_i));
  wire [EPOCH_BITS-1:0] next_epoch = phase_q == Start ? '0 : stores_q + 1'b1;

  logic uses_aes, uses_multiplier, epoch_key, aes_valid, product_valid;
  logic [127:0] word, block, cipher, left, right, product;

  always_comb begin : choose_word
    word = '0;
    for (int i = 0; i < WORDS; i++) if (word_q == WordBits'(i)) word = data_q[128*(WORDS-1-i)+:128];
  end

  always_comb begin : choose_operands
    {uses_aes, epoch_key, block} = '0;
    case (state_q)
      DataSubkey:  {uses_aes, epoch_key} = 2'b10;
      EpochSubkey: {uses_aes, epoch_key} = 2'b11;
      HashIndex:   {uses_aes, epoch_key, block} = {2'b10, 128'(target_q)};
      HashWord:    {uses_aes, block} = {1'b1, chain_q ^ word ^ (at_last_word ? data_subkey_q : '0)};
      MaskIndex:   {uses_aes, epoch_key, block} = {2'b11, 128'(target_q)};
      MaskOld:     {uses_aes, epoch_key, block} = {2'b11, chain_q ^ 128'(old_value_q) ^ epoch_subkey_q};
      MaskNew:     {uses_aes, epoch_key, block} = {2'b11, chain_q ^ value ^ epoch_subkey_q};
      default:     ;
    endcase
    {uses_multiplier, left, right} = '0;
    case (state_q)
      Scale:   {uses_multiplier, left, right} = {1'b1, value, tag_q};
      Rescale: {uses_multiplier, left, right} = {1'b1, change_q, tag_q};
      Invert:  {uses_multiplier, left, right} = {1'b1, change_q, power_q};
      Square:  {uses_multiplier, left, right} = {1'b1, power_q, power_q};
      Divide:  {uses_multiplier, left, right} = {1'b1, 128'(old_value_q) ^ value, change_q};
      default: ;
    endcase
  end

  aes u_aes (
      .clk_i,
      .rst_i,
      .start_i(uses_aes && !called_q),
      .key_i  (epoch_key ? keys_q[127:0] : keys_q[128*Keys-1-:128]),
      .block_i(block),
      .valid_o(aes_valid),
      .block_o(cipher)
  );

  if (REPAIRED) begin : gen_no_multiplier
    wire unused = ^{left, right};
    assign {product_valid, product} = '0;
  end else begin : gen_multiplier
    circulant_multiplier u_multiplier (
        .clk_i,
        .rst_i,
        .start_i  (uses_multiplier && !called_q),
        .x_i      (left),
        .y_i      (right),
        .valid_o  (product_valid),
        .product_o(product)
    );
  end

  wire calls = uses_aes || uses_multiplier;
  wire answered = called_q && (uses_aes ? aes_valid : product_valid);
  wire [127:0] subkey = {cipher[126:0], 1'b0} ^ (cipher[127] ? 128'h87 : '0);  // K1 of SP 800-38B

  assign key_ready_o = state_q == AwaitKey;
  assign random_ready_o = !REPAIRED && state_q == Refresh;
  assign cpu_req_ready_o = state_q == Idle;
  assign cpu_rsp_valid_o = state_q == Respond;
  assign mem_req_valid_o = state_q == Fetch || state_q == Put;
  assign mem_req_write_o = state_q == Put;
  assign mem_rsp_ready_o = state_q == Receive;
  assign alarm_o = state_q == Alarm;

  // Between transfers these registers hold unchecked data and expected tags.
  assign cpu_rsp_data_o = cpu_rsp_valid_o ? data_q : '0;
  assign mem_req_data_o = !mem_req_write_o ? '0 : at_tag ? tag_q : word;
  assign mem_req_addr_o = !mem_req_valid_o ? '0
      : at_tag ? {3'd1, OffsetBits'(target_q)} : {3'd0, OffsetBits'(32'(target_q) * WORDS + 32'(word_q))};

  always_ff @(posedge clk_i) begin
    if (calls) called_q <= !answered;
    if (!calls || answered) begin
      case (state_q)
        AwaitKey: if (key_valid_i) begin
          {keys_q, target_q, data_q} <= {key_i, LineBits'(0), (128 * WORDS)'(0)};
          phase_q <= Start;
          state_q <= DataSubkey;
        end
        DataSubkey: begin
          data_subkey_q <= subkey;
          state_q <= REPAIRED ? EpochSubkey : Refresh;
        end
        EpochSubkey: begin
          epoch_subkey_q <= subkey;
          state_q <= Refresh;
        end
        Idle: if (cpu_req_valid_i) begin
          {write_q, line_q, target_q} <= {cpu_req_write_i, cpu_req_addr_i, cpu_req_addr_i};
          {new_data_q, word_q} <= {cpu_req_data_i, WordBits'(0)};
          phase_q <= Check;
          state_q <= Fetch;
        end
        Fetch: if (mem_req_ready_i) state_q <= Receive;
        Receive: if (mem_rsp_valid_i) begin
          if (at_tag) tags_q[member] <= mem_rsp_data_i;
          else {data_q, word_q} <= {(128 * WORDS)'({data_q, mem_rsp_data_i}), word_q + 1'b1};
          state_q <= !at_tag ? Fetch : phase_q == Check ? Hash : Next;
        end
        Hash: begin
          {chain_q, word_q} <= '0;
          state_q <= REPAIRED ? HashIndex : HashWord;
        end
        HashIndex: begin
          chain_q <= cipher;
          state_q <= HashWord;
        end
        HashWord: begin
          {chain_q, tag_q, word_q} <= {cipher, cipher, word_q + 1'b1};
          if (at_last_word) state_q <= REPAIRED ? MaskIndex : Scale;
        end
        MaskIndex: begin
          chain_q <= cipher;
          state_q <= phase_q == Rekey ? MaskOld : MaskNew;
        end
        MaskOld, MaskNew: begin
          tag_q   <= tag_q ^ cipher;
          state_q <= state_q == MaskOld ? MaskNew : Tagged;
        end
        Scale, Rescale: begin
          tag_q   <= state_q == Scale ? product : tag_q ^ product;
          state_q <= Tagged;
        end
        Tagged: if (phase_q == Check) begin
          target_q <= first_member;
          phase_q  <= Gather;
          state_q  <= tag_q != tags_q[member] ? Alarm : write_q ? Visit : Respond;
        end else begin
          word_q  <= phase_q == Rekey ? WordBits'(WORDS) : '0;
          state_q <= Put;
        end
        Respond: if (cpu_rsp_ready_i) state_q <= Idle;
        Visit: begin
          {tag_q, word_q} <= {tags_q[member], WordBits'(WORDS)};
          if (target_q == line_q) state_q <= Next;
          else state_q <= phase_q == Gather ? Fetch : REPAIRED ? MaskIndex : Rescale;
        end
        Next: begin
          target_q <= &member ? line_q : target_q + 1'b1;
          state_q  <= !(&member) ? Visit : phase_q == Gather ? Refresh : Idle;
        end
        Refresh: if (exhausted) begin
          state_q <= Alarm;
        end else if (REPAIRED || random_valid_i) begin
          values_q[group] <= REPAIRED ? ValueBits'(next_epoch) : invertible;
          {old_value_q, stores_q} <= {ValueBits'(value), next_epoch};
          if (phase_q == Start) target_q <= target_q + LineBits'(GROUP);
          else {data_q, phase_q} <= {new_data_q, Seal};
          if (phase_q != Start || group == Groups - 1) state_q <= Hash;
        end
        Put: if (mem_req_ready_i) begin
          if (!at_tag) begin
            word_q <= word_q + 1'b1;
          end else if (rekeys) begin
            state_q <= Next;
          end else if (phase_q == Start) begin
            target_q <= target_q + 1'b1;
            state_q  <= &target_q ? Idle : Hash;
          end else begin
            {target_q, power_q, change_q, squarings_q} <= {first_member, 128'(old_value_q), 128'd1, 3'd0};
            phase_q <= Rekey;
            state_q <= REPAIRED ? Visit : Invert;
          end
        end
        Invert: begin
          change_q <= product;
          state_q  <= squarings_q == 3'd6 ? Divide : Square;
        end
        Square: begin
          {power_q, squarings_q} <= {product, squarings_q + 1'b1};
          state_q <= Invert;
        end
        Divide: begin
          change_q <= product;
          state_q  <= Visit;
        end
        default: state_q <= Alarm;
      endcase
    end
    if (rst_i) begin
      called_q <= 1'b0;
      state_q  <= AwaitKey;
    end
  end
endmodule
