// A flat guard with one counter for all lines: an encoded machine, packed registers, and a seal that
// starts from the request's live fields. Each line keeps the count under which it was last sealed.
module global_counter #(
    parameter LINES = 32
) (
    input             clk,
    input             resetn,
    input      [63:0] secret,
    input             stb,
    output            stall,
    input             we,
    input      [ 4:0] adr,
    input      [31:0] dat_w,
    output reg        ack,
    output reg [31:0] dat_r,
    output            ext_stb,
    input             ext_stall,
    output            ext_we,
    output     [15:0] ext_adr,
    output     [95:0] ext_w,      // {tag, data}
    input             ext_ack,
    input      [95:0] ext_r,
    output reg        tamper
);
  localparam [2:0] READY = 0, SIGN = 1, WRITE = 2, READ = 3, WAIT = 4, VERIFY = 5, HALT = 6;

  reg  [         2:0] phase;
  reg  [        15:0] epoch;
  reg  [16*LINES-1:0] stamps;
  reg  [   LINES-1:0] written;
  reg  [         4:0] line;
  reg  [        95:0] buffer;
  wire                finished;
  wire [        63:0] digest;

  wire                accepts = stb && !stall;
  wire                signs = accepts && we && epoch != 16'hffff;
  wire                verifies = phase == WAIT && ext_ack;

  staged_mac signer (
      .clk(clk),
      .key(secret),
      .go(signs || verifies),
      .block(verifies ? {stamps[16*line+:16], line, ext_r[31:0]} : {epoch, adr, dat_w}),
      .finished(finished),
      .digest(digest)
  );

  always @(posedge clk or negedge resetn)
    if (!resetn) begin
      {phase, epoch, line, buffer, ack, dat_r, tamper} <= 0;
      written <= 0;
      stamps <= 0;
    end else begin
      ack <= 0;
      case (phase)
        READY:
        if (accepts) begin
          line <= adr;
          if (signs) begin
            stamps[16*adr+:16] <= epoch;
            written[adr] <= 1;
            epoch <= epoch + 1;
            buffer[31:0] <= dat_w;
            phase <= SIGN;
          end else if (we) {tamper, phase} <= {1'b1, HALT};
          else if (written[adr]) phase <= READ;
          else {ack, dat_r} <= {1'b1, 32'b0};
        end
        SIGN: if (finished) {phase, buffer[95:32]} <= {WRITE, digest};
        WRITE: if (!ext_stall) phase <= READY;
        READ: if (!ext_stall) phase <= WAIT;
        WAIT: if (ext_ack) {phase, buffer} <= {VERIFY, ext_r};
        VERIFY:
        if (finished) begin
          if (digest == buffer[95:32]) {phase, ack, dat_r} <= {READY, 1'b1, buffer[31:0]};
          else {tamper, phase} <= {1'b1, HALT};
        end
        default: ;
      endcase
    end

  assign stall = phase != READY || ack;
  assign ext_stb = phase == WRITE || phase == READ;
  assign ext_we = phase == WRITE;
  assign ext_adr = {7'h40, line, 4'h0};
  assign ext_w = buffer;
endmodule

// A placeholder with no security. The proof replaces it with an ideal one.
module staged_mac (
    input             clk,
    input      [63:0] key,
    input             go,
    input      [52:0] block,
    output reg        finished,
    output reg [63:0] digest
);
  reg going;
  reg [63:0] half;
  always @(posedge clk) {finished, going, digest, half} <= {going, go, half + key, key ^ block};
endmodule
