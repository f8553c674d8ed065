// The product of two polynomials over GF(2) modulo x^WIDTH - 1, which is a circulant matrix times
// a vector. Bit i is the coefficient of x^i.
//
// start_i samples the factors. valid_o rises 1 + WIDTH / DIGIT cycles later and holds, with
// product_o, until the next start_i.
module circulant_multiplier #(
    parameter int WIDTH = 128,
    parameter int DIGIT = 4     // bits of y_i a cycle; divides WIDTH
) (
    input  logic             clk_i,
    input  logic             rst_i,
    input  logic             start_i,
    input  logic [WIDTH-1:0] x_i,
    input  logic [WIDTH-1:0] y_i,
    output logic             valid_o,
    output logic [WIDTH-1:0] product_o
);
  if (DIGIT < 1 || DIGIT >= WIDTH || WIDTH % DIGIT != 0) begin : gen_bad_parameter
    DIGIT_must_be_a_proper_divisor_of_WIDTH u_error ();
  end

  localparam int Steps = WIDTH / DIGIT, StepBits = $clog2(Steps + 1);

  logic [WIDTH-1:0] x_q, y_q, rotated, sum;
  logic [StepBits-1:0] left_q;

  always_comb begin : add_one_digit
    rotated = x_q;
    sum = product_o;
    for (int i = 0; i < DIGIT; i++) begin
      sum = sum ^ (rotated & {WIDTH{y_q[i]}});
      rotated = {rotated[WIDTH-2:0], rotated[WIDTH-1]};
    end
  end

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      {x_q, y_q, product_o} <= {x_i, y_i, WIDTH'(0)};
      {left_q, valid_o} <= {StepBits'(Steps), 1'b0};
    end else if (left_q != 0) begin
      {x_q, y_q, product_o} <= {rotated, DIGIT'(0), y_q[WIDTH-1:DIGIT], sum};
      {left_q, valid_o} <= {left_q - 1'b1, left_q == 1};
    end
    if (rst_i) {left_q, valid_o} <= '0;
  end
endmodule
