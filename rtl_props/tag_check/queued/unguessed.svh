// The ideal MAC's one assumption, for the tag that is paired with a forged message's.

`AT_CHECK(checks_forgery, 1, mac_forged)
always_comb if (checking && checks_forgery) paired_tag_is_not_guessed : assume (check_fails);
