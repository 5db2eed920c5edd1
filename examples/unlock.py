"""Opens a lock for anyone whom the door names. Run it with the door's secret, and point `--webhook` at it:

python examples/unlock.py people.db.webhook-secret 8421
facedi serve realsense --webhook http://127.0.0.1:8421/
"""

import sys
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from standardwebhooks import Webhook, WebhookVerificationError

FRESH = timedelta(seconds=15)  # after an outage, the door posts the visits of people who left long ago
LONGEST_BODY = 1 << 16
secret_file, port = sys.argv[1:]
handled: set[str] = set()


def unlock(name: str) -> None:
    print(f"unlocked for {name}", flush=True)  # switch your relay here


class Receiver(BaseHTTPRequestHandler):
    timeout = 5

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(max(0, min(int(self.headers.get("Content-Length", 0)), LONGEST_BODY)))
            visit = Webhook(Path(secret_file).read_text("ascii").strip()).verify(body, dict(self.headers))
        except WebhookVerificationError, ValueError:
            return self.send_error(HTTPStatus.UNAUTHORIZED)
        waited = timedelta(seconds=visit["decided"] - visit["arrived"])
        is_fresh = datetime.now(UTC) - datetime.fromisoformat(visit["time"]) - waited < FRESH
        if visit["name"] is not None and is_fresh and visit["key"] not in handled:  # a visit can be posted twice
            handled.add(visit["key"])
            unlock(visit["name"])
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()


HTTPServer(("127.0.0.1", int(port)), Receiver).serve_forever()
