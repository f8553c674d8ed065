// A guard as slang reads it: a struct for the job, an unpacked array that stays a flat vector,
// and a MAC of fixed latency.
module vault (
  input logic clk, rst, input logic [127:0] key,
  input logic cmd_v, output logic cmd_r, input logic cmd_wr, input logic [3:0] cmd_a, input logic [31:0] cmd_d,
  output logic rsp_v, output logic [31:0] rsp_d,
  output logic m_v, input logic m_r, output logic m_wr, output logic [3:0] m_a, output logic [31:0] m_d, output logic [63:0] m_t,
  input logic m_rv, input logic [31:0] m_rd, input logic [63:0] m_rt, output logic dead);
  typedef struct packed {logic [3:0] a; logic [15:0] n; logic [31:0] d;} job_t;
  job_t job;
  logic [15:0] ctr [16];
  logic [63:0] t, mac_t;
  logic wr, go, hashing, bus, fetch, mac_v;
  assign cmd_r = !(go | hashing | bus | fetch | rsp_v | dead);
  assign {m_v, m_wr, m_a, m_d, m_t, rsp_d} = {bus, wr, job.a, job.d, t, job.d};
  pipe_mac u_mac (.clk, .key, .v_i(go), .msg(job), .v_o(mac_v), .tag(mac_t));
  always_ff @(posedge clk) begin
    go <= 0; rsp_v <= 0;
    if (cmd_v && cmd_r) begin
      wr <= cmd_wr;
      job <= '{a: cmd_a, n: ctr[cmd_a] + 16'(cmd_wr), d: cmd_wr ? cmd_d : '0};
      if (!cmd_wr) begin
        if (ctr[cmd_a] == 0) rsp_v <= 1; else bus <= 1;
      end else if (&ctr[cmd_a]) dead <= 1;
      else begin ctr[cmd_a] <= ctr[cmd_a] + 16'd1; go <= 1; end
    end
    if (go) hashing <= 1;
    if (hashing && mac_v) begin
      hashing <= 0;
      if (wr) begin t <= mac_t; bus <= 1; end
      else if (mac_t == t) rsp_v <= 1;
      else dead <= 1;
    end
    if (bus && m_r) begin bus <= 0; fetch <= !wr; end
    if (fetch && m_rv) begin fetch <= 0; job.d <= m_rd; t <= m_rt; go <= 1; end
    if (rst) begin
      {go, hashing, bus, fetch, rsp_v, dead, wr} <= '0; job <= '0; t <= '0;
      foreach (ctr[k]) ctr[k] <= '0;
    end
  end
endmodule
module pipe_mac (input logic clk, input logic [127:0] key, input logic v_i, input logic [51:0] msg, output logic v_o, output logic [63:0] tag);
  logic [63:0] s1, s2; logic [1:0] v;
  always_ff @(posedge clk) begin s1 <= key[63:0] ^ msg; s2 <= s1 + key[127:64]; tag <= s2 ^ s2 >> 7; {v_o, v} <= {v, v_i}; end
endmodule
