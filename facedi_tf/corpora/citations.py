"""BibTeX for the datasets and methods, by key."""

import re
from importlib.resources import files

_ENTRIES = files(__package__).joinpath("citations.bib").read_text("utf-8")
REFERENCES = {entry[1]: entry[0] for entry in re.finditer(r"^@\w+\{(\w+),.*?^\}", _ENTRIES, re.MULTILINE | re.DOTALL)}
