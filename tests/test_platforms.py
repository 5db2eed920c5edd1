"""What keeps facedi the same on every locale, and on a board with only the base install."""

import ast
import re

from tests.faces import ROOT, python

SOURCES = [
    path for folder in ("facedi_tf", "datasets", "examples", "benchmarks") for path in ROOT.glob(f"{folder}/**/*.py")
]


def uses_the_locale(call):
    """ruff's rule for this sees only the calls on what it can tell is a `Path`."""
    if not isinstance(call.func, ast.Attribute) or any(keyword.arg == "encoding" for keyword in call.keywords):
        return False
    if call.func.attr == "open":
        modes = [argument.value for argument in call.args[:1] if isinstance(argument, ast.Constant)]
        is_path = re.search("path|file|partial|/", ast.unparse(call.func.value))
        return (is_path and not call.args and not call.keywords) or any(
            mode in ("r", "w", "a", "x", "r+", "w+", "a+") for mode in modes
        )
    return len(call.args) == {"read_text": 0, "write_text": 1}.get(call.func.attr)


def test_text_files_have_an_encoding():
    calls = [(path, node) for path in SOURCES for node in ast.walk(ast.parse(path.read_bytes()))]
    places = [f"{path}:{node.lineno}" for path, node in calls if isinstance(node, ast.Call) and uses_the_locale(node)]
    assert not places


def test_the_door_imports_no_extra():
    """Without this, a stray import would make the base install skip the tests that it breaks."""
    script = """
import sys
from facedi_tf import extras
from facedi_tf.cli import main
sys.modules.update(dict.fromkeys(module for modules in extras.MODULES.values() for module in modules))
from facedi_tf import *
import facedi_tf.recognition.live, facedi_tf.evaluation.report, facedi_tf.preprocessing, facedi_tf.descriptors
main._parser()
"""
    result = python("-c", script)
    assert result.returncode == 0, result.stderr
