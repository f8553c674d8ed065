"""The steps of `dpa`: scoring guesses, choosing what to try, and handing on the likelihoods."""
