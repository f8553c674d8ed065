"""A project file: a team's checks, with what each should find."""
