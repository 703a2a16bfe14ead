import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest


@pytest.fixture
def service():
    """Stands in for the service: its address, and what it was sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def test_readings_go_to_the_service(replay, service):
    url, received = service
    Path("log.csv").write_text("time,room,v\n1700000000,a,1.5\n1700000000,b,\n1700000001,a,2.5\n")
    result = replay("log.csv", "--by", "room", "--to", url)
    assert (result.code, result.out) == (0, "")
    assert "sent 3 readings of 2 streams" in result.err
    assert received == [
        {"stream": "a/v", "time": [1700000000 * 10**9, 1700000001 * 10**9], "value": [1.5, 2.5]},
        {"stream": "b/v", "time": [1700000000 * 10**9], "value": [None]},
    ]


def test_a_log_without_dates_is_refused(replay, service):
    Path("log.csv").write_text("1\n2\n")
    assert "--time now" in replay("log.csv", "--to", service[0]).err
    assert service[1] == []
