"""Where jobs are answered: the worker processes of this machine, and the journal."""
