"""Power analysis: streaming statistics, and the attacks and assessments built on them."""
