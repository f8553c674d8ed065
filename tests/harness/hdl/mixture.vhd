-- Much of what GHDL makes gates of, with every result on one output.
library ieee;
use ieee.std_logic_1164.all;

entity parity is
  generic (Width : natural);
  port (bits : in std_logic_vector(Width downto 1); odd : out std_logic);
end;

architecture rtl of parity is
begin
  odd <= xor bits;
end;

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

entity mixture is
  generic (Step : natural := 1; Invert : boolean := false);
  port (clk : in std_logic; x : in std_logic_vector(15 downto 0);
        y : out std_logic_vector(149 downto 0));
end;

architecture rtl of mixture is
  type words is array (0 to 7) of unsigned(3 downto 0);
  constant rom : words := (x"c", x"5", x"6", x"b", x"9", x"0", x"a", x"d");
  signal in_signal : words := rom;
  signal a, b, count, before, seen, held : unsigned(3 downto 0) := x"3";
  signal divisor : signed(3 downto 0);
  signal at : natural range 0 to 7;
  signal wide : std_logic_vector(39 downto 0);
  signal marked : std_logic_vector(0 to 7);
  signal odd, less : std_logic;
begin
  a <= unsigned(x(3 downto 0));
  b <= unsigned(x(7 downto 4));
  divisor <= signed(x(7 downto 5) & '1');
  at <= to_integer(unsigned(x(10 downto 8)));
  with x(12 downto 11) select wide <=
    x"f000000002" when "00", x"0123456789" when "10", x"00" & x & x when others;
  less <= '1' when (signed(a) < signed(b)) xor (a >= b) xor Invert else '0';
  parity : entity work.parity generic map (5) port map (x(4 downto 0), odd);

  process (all) begin
    marked <= x(7 downto 0);
    marked(at) <= x(15);
  end process;

  process (clk)
    variable in_variable : words := rom;
  begin
    if rising_edge(clk) then
      count <= count + Step;
      before <= in_signal(to_integer(a(2 downto 0)));
      seen <= in_variable(to_integer(a(2 downto 0)));
      if x(13) = '1' then
        in_signal(at) <= b;
        in_variable(at) := b;
      end if;
    end if;
  end process;

  process (clk, x) begin
    if x(14) = '1' then held <= x"9"; elsif rising_edge(clk) then held <= held + a; end if;
  end process;

  y <= wide & marked & odd & less & std_logic_vector(unsigned'(
    count & before & seen & held & rom(at) & (a * b) & unsigned(signed(a) * signed(b))
    & unsigned(signed(a) / divisor) & unsigned(signed(a) mod divisor)
    & unsigned(signed(a) rem divisor) & (a mod unsigned(divisor))
    & unsigned(shift_right(signed(a), at)) & shift_left(a, at) & shift_right(a, at)
    & rotate_left(a, at) & rotate_right(a, at) & unsigned(abs signed(a)) & unsigned(-signed(a))
    & unsigned(resize(signed(a), 7)) & x(at + 2) & (a nand b) & (a - b) & (a xnor b)));
end;
