// The multiplier computes x * y in GF(2)[a] / (a^128 + a^7 + a^2 + a + 1): the sum, over the
// coefficients x_n of x, of x_n * (y * a^n). A block keeps the coefficient of a^n in bit 127 - n.
module ghash_multiplier_property #(
    parameter int DIGIT = 32
) (
    input logic         clk_i,
    input logic         rst_i,
    input logic         start_i,
    input logic [127:0] x_i,
    input logic [127:0] y_i
);
  localparam logic [128:0] Modulus = 129'b1 << 128 | 129'b1 << 7 | 129'b1 << 2 | 129'b1 << 1 | 129'b1;
  localparam int StepBits = $clog2(128 / DIGIT + 2);

  function automatic logic [127:0] reflect(input logic [127:0] block);
    for (int n = 0; n < 128; n++) reflect[n] = block[127-n];
  endfunction

  function automatic logic [127:0] times_a(input logic [127:0] block);
    times_a = (block >> 1) ^ ({8'b11100001, 120'b0} & {128{block[0]}});
  endfunction

  // That is the standard's formula. On any block, it is the product by a, reduced by the modulus.
  wire [128:0] raised = {reflect(y_i), 1'b0};
  wire [128:0] reduced = raised[128] ? raised ^ Modulus : raised;
  always_comb shift_multiplies_by_a : assert (reduced == {1'b0, reflect(times_a(y_i))});

  logic valid_o;
  logic [127:0] product_o;

  ghash_multiplier #(.DIGIT(DIGIT)) u_core (.*);

  // Flattening joins a hierconn wire to the core's wire of the same full name.
  (* hierconn *) logic [StepBits-1:0] \u_core.step_q ;
  (* hierconn *) logic [127:0] \u_core.x_q , \u_core.v_q ;

  logic was_reset_q = 1'b0, started_q, busy;
  logic [7:0] n_q;  // coefficients done
  logic [127:0] rest_q, power_q, sum_q;  // x / a^n, y * a^n, and the terms below n
  logic [127:0] rest, power, sum;

  assign busy = started_q && n_q != 128;

  // The step starts from the core's registers, which are asserted to be the reference's. The solver
  // then compares two sums of the same terms.
  always_comb begin
    rest  = \u_core.x_q ;
    power = \u_core.v_q ;
    sum   = product_o;
    for (int i = 0; i < DIGIT; i++) begin
      sum   = sum ^ (power & {128{rest[127]}});
      power = times_a(power);
      rest  = rest << 1;
    end
  end

  always_ff @(posedge clk_i) begin
    was_reset_q <= was_reset_q || rst_i;
    started_q   <= !rst_i && (started_q || start_i);
    if (start_i) {n_q, rest_q, power_q, sum_q} <= {8'd0, x_i, y_i, 128'b0};
    else if (busy) {n_q, rest_q, power_q, sum_q} <= {n_q + 8'(DIGIT), rest, power, sum};
  end

  always_comb begin
    if (was_reset_q) begin
      valid_after_every_coefficient : assert (valid_o == (started_q && n_q == 128));
      if (started_q) begin
        product_is_the_sum : assert (product_o == sum_q);
        same_power : assert (\u_core.v_q == power_q);
        same_rest : assert (\u_core.x_q == rest_q);
        same_step : assert (n_q <= 128 && n_q == \u_core.step_q * DIGIT);
      end else begin
        idle : assert (&\u_core.step_q );
      end
      product : cover (valid_o);
    end
  end

`ifdef SIDELOCK_PROMPT
  // Only for searches, which then find a trace sooner: one product, of given operands.
  always_comb begin
    assume (rst_i == !was_reset_q && start_i == !started_q);
    assume (x_i == {4{32'hdeadbeef}} && y_i == {4{32'h0badf00d}});
  end
`endif
endmodule
