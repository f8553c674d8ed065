"""Running a target in Unicorn: the events of a run, and what each observer sees of them."""
