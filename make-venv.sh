#!/bin/sh
# Makes a virtual environment on the Python that .python-version names, whichever one `python3` is.
# uv finds that Python, or downloads it. Usage: ./make-venv.sh [FOLDER], where the default is .venv.
set -eu
if ! command -v uv >/dev/null; then
    tools=$(mktemp -d)
    trap 'rm -rf "$tools"' EXIT
    # Away from .python-version, on which pyenv's python3 stops if it lacks that version.
    (cd "$tools" && python3 -m venv . && bin/pip install --quiet uv)
    PATH=$tools/bin:$PATH
fi
uv venv --quiet --seed --allow-existing --python "$(cat "$(dirname "$0")/.python-version")" "${1:-.venv}"
