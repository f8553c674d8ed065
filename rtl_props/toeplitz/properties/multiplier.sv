// The multiplier computes x * y in GF(2)[a] / (a^WIDTH - 1): the sum, over the coefficients y_n of
// y, of y_n * (x * a^n).
module circulant_multiplier_property #(
    parameter int WIDTH = 128,
    parameter int DIGIT = 4
) (
    input logic clk_i, rst_i, start_i,
    input logic [WIDTH-1:0] x_i, y_i
);
  localparam logic [WIDTH:0] Modulus = {1'b1, WIDTH'(1)};

  function automatic logic [WIDTH-1:0] times_a(input logic [WIDTH-1:0] value);
    times_a = WIDTH'({value, 1'b0} ^ (Modulus & {WIDTH + 1{value[WIDTH-1]}}));
  endfunction

  logic valid_o;
  logic [WIDTH-1:0] product_o;

  circulant_multiplier #(.WIDTH(WIDTH), .DIGIT(DIGIT)) u_unit (.*);

  (* hierconn *) logic [WIDTH-1:0] \u_unit.x_q , \u_unit.y_q ;
  (* hierconn *) logic [$clog2(WIDTH/DIGIT+1)-1:0] \u_unit.left_q ;

  logic was_reset_q = 1'b0, started_q;
  logic [7:0] n_q;  // coefficients done
  logic [WIDTH-1:0] rest_q, power_q, sum_q, rest, power, sum;  // y / a^n, x * a^n, the terms below n

  // A step starts from the unit's registers, which are asserted to be the reference's.
  always_comb begin
    {rest, power, sum} = {\u_unit.y_q , \u_unit.x_q , product_o};
    for (int i = 0; i < DIGIT; i++) begin
      {sum, power, rest} = {sum ^ (power & {WIDTH{rest[0]}}), times_a(power), 1'b0, rest[WIDTH-1:1]};
    end
  end

  always_ff @(posedge clk_i) begin
    {was_reset_q, started_q} <= {was_reset_q || rst_i, !rst_i && (started_q || start_i)};
    if (start_i) {n_q, rest_q, power_q, sum_q} <= {8'd0, y_i, x_i, WIDTH'(0)};
    else if (n_q != WIDTH) {n_q, rest_q, power_q, sum_q} <= {n_q + 8'(DIGIT), rest, power, sum};
  end

  always_comb begin
    if (was_reset_q) begin
      valid_after_every_coefficient : assert (valid_o == (started_q && n_q == WIDTH));
      same_step : assert (DIGIT * \u_unit.left_q == (started_q ? WIDTH - n_q : 0));
      if (started_q) product_is_the_sum : assert (product_o == sum_q);
      if (started_q) same_operands : assert ({\u_unit.x_q , \u_unit.y_q } == {power_q, rest_q});
      full_product : cover (valid_o && &product_o);
    end
  end
endmodule
