"""The RTL cores: cycles and toggles by simulation, area and depth by synthesis."""
