// Puts a unit that answers anything behind the design's MAC port.

arbitrary_mac #(
    .BITS      (TagBits + MacBits),
    .REGISTERED(MacHasDone)
) u_arbitrary (
    .clk_i   (clk),
    .accept_i(mac_accept),
    .answer_o({mac_tag, mac_result})
);
