"""Two training workers on loopback."""

import json
import os
import socket
import subprocess
import sys

from tests.faces import ROOT


def start_workers(script, folder, *flags):
    """`script` stands in for train.py. Its last argument is a file of its own: `worker0` or `worker1` in `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    flags = ["--mode=feature_extraction", "--descriptors=depth", f"--output_dir={folder}", *flags]
    return [
        subprocess.Popen(
            [sys.executable, "-c", script, *flags, folder / f"worker{index}"],
            cwd=ROOT,
            env=os.environ
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})},
            stdout=subprocess.DEVNULL,
        )
        for index in range(2)
    ]
