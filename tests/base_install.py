"""A pytest plugin for an install without TensorFlow: `python -m pytest -p tests.base_install`.

It skips each file or test that stops for want of an extra, so a new test is run there unless it needs one.
"""

import re
from importlib.util import find_spec

import pytest

from facedi_tf import extras

_MISSING = {extra: modules for extra, modules in extras.MODULES.items() if not find_spec(modules[0])}
_MISSING["test"] = ("playwright",)
_MODULES = "|".join(module for modules in _MISSING.values() for module in modules)
# As Python says it, and as a command does.
_WANTS_AN_EXTRA = re.compile(rf"No module named \\?'({_MODULES})\b|needs the ({'|'.join(_MISSING)}) extra")


def _skipped_if_it_wants_an_extra(report):
    if report.failed and (found := _WANTS_AN_EXTRA.search(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {found[1] or found[2]}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipped_if_it_wants_an_extra((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipped_if_it_wants_an_extra((yield))
