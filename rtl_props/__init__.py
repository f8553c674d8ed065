"""SystemVerilog designs, each with its properties beside it."""

from importlib import resources
from pathlib import Path

RTL_FOLDER = Path(str(resources.files(__name__)))
