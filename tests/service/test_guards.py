import gzip
import logging
import socket
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from streamkern.service import log

from .harness import PATIENCE, certificate, command, environment

MIB = 2**20


def refusal(*options, **variables):
    done = subprocess.run(
        command("serve", "--port", 0, *options),
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def handshake(url, **options):
    try:
        with connect(url, proxy=None, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--host", "0.0.0.0", "--lag", "2"], "STREAMKERN_TOKEN"),  # the lag: never listen, whatever happens
        (["--lag", "2"], "lag"),
        (["--retain", "soon"], "--retain"),
        (["--retain", "30"], "--retain needs a unit"),
        (["--topic", "a"], "--mqtt"),
        (["--tls-cert", __file__], "--tls-cert needs a PEM"),
        (["--mqtt", "mqtts://127.0.0.1", "--topic", "a", "--mqtt-ca", __file__], "--mqtt-ca needs a PEM"),
    ],
)
def test_it_will_not_start(tmp_path, options, words):
    assert words in refusal("--data", tmp_path, *options, STREAMKERN_TOKEN=" ")


def test_a_second_server_is_refused_the_folder_and_the_port(server, tmp_path):
    assert "in use by another streamkern" in refusal("--data", server.data)
    assert f"port {server.port}" in refusal("--data", tmp_path, "--port", server.port)
    assert server.http.get("/healthz").json() == {"status": "ok"}


def test_the_token_guards_everything_but_health_and_ping(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"] | {
        "/openapi.json": ["get"],
        "/nothing": ["get"],
    }
    with httpx.Client(base_url=guarded.url, trust_env=False, timeout=PATIENCE) as stranger:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic ?"}):
            passed = {
                path
                for path, methods in paths.items()
                for method in methods
                if stranger.request(method, path, headers=headers).status_code != 401
            }
            assert passed == {"/healthz", "/health", "/ping"}
    assert handshake(guarded.ws) == handshake(f"{guarded.ws}?token=wrong") == 401
    assert handshake(guarded.ws, subprotocols=["streamkern", "token.00", "token.not-hex"]) == 401


def test_each_way_to_give_the_token(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False, timeout=PATIENCE) as agent:
        assert agent.post("/write", auth=("anyone", guarded.token)).status_code == 204
        assert agent.post("/write", params={"u": "anyone", "p": guarded.token}).status_code == 204
    assert guarded.http.get("/v1/streams", headers={"Host": "sensors.example"}).status_code == 200
    assert handshake(f"{guarded.ws}?token={guarded.token}") == 101
    assert handshake(guarded.ws, additional_headers={"Authorization": f"Bearer {guarded.token}"}) == 101
    assert handshake(guarded.ws, subprotocols=["streamkern", f"token.{guarded.token.encode().hex()}"]) == 101
    assert guarded.token not in guarded.log


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example:8000"},
    ],
)
def test_another_site_can_neither_read_nor_write(server, name, headers):
    assert server.post({"stream": name, "value": 1}, headers).status_code == 403
    assert server.http.get("/v1/streams", headers=headers).status_code == 403
    assert not server.streams(name)


def test_another_site_cannot_open_the_websocket(server):
    assert handshake(server.ws, origin="https://other.example") == 403
    assert handshake(server.ws, origin=server.url) == 101
    assert (
        handshake("ws://other.example/v1/live", sock=socket.create_connection(("127.0.0.1", server.port)))
        == 403
    )


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "[::1]:8000", "[::1]"])
def test_local_names_are_served(server, host):
    assert server.http.get("/", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize("path", ["/v1/readings", "/api/v2/write"])
def test_bodies_past_the_limit_are_refused(server, path):
    packed = {"Content-Encoding": "gzip"}
    assert server.http.post(path, content=gzip.compress(b" " * 17 * MIB), headers=packed).status_code == 413
    assert server.http.post(path, content=iter([b" " * MIB] * 17)).status_code == 413
    assert server.http.post(path, content=b"not gzip", headers=packed).status_code == 400
    assert server.http.post(path, content=b"x", headers={"Content-Encoding": "br"}).status_code == 415
    with socket.create_connection(("127.0.0.1", server.port)) as sender:  # refused before the body is sent
        sender.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**10}\r\n\r\n".encode()
        )
        assert b" 413 " in sender.recv(100)


def test_headers_without_end_are_refused_and_many_ordinary_ones_are_not(guarded):
    with socket.create_connection(("127.0.0.1", guarded.port), timeout=PATIENCE) as sender:
        for _ in range(10):
            sender.sendall(b"GET /ping HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"x" * 30_000 + b"\r\n\r\n")
            assert b" 204 " in sender.recv(1000)
        sender.sendall(b"GET /ping HTTP/1.1\r\nHost: localhost\r\nCookie: ".ljust(MIB // 8 + 1, b"x"))
        assert b" 400 " in sender.recv(1000)


def test_connections_that_send_no_request_are_closed_and_others_are_not(server, name):
    starts = [b"", b"GET /ping HTT", b"GET /ping HTTP/1.1\r\nHost: localhost\r\n\r\nGET /"]
    idle = [socket.create_connection(("127.0.0.1", server.port), PATIENCE) for _ in range(300)]
    with connect(f"{server.ws}?stream={name}", proxy=None) as live:
        for connection, start in zip(idle, starts, strict=False):
            connection.sendall(start)
        for connection in idle:
            with connection, suppress(ConnectionResetError):
                while connection.recv(1000):
                    pass
        server.send(name, [1], [2])
        assert name in live.recv(PATIENCE)


def test_batches_past_the_limit_are_refused(server, name):
    assert server.post({"stream": name, "value": [1] * 250_001}).status_code == 413
    assert server.http.post("/write", content="m a=1,b=1,c=1,d=1,e=1\n" * 50_001).status_code == 413
    assert not server.streams(name)


def test_streams_past_the_limit_are_refused_over_tls(serve, tmp_path):
    cert, key = certificate(tmp_path)
    own = serve(
        "--max-streams",
        2,
        "--tls-cert",
        cert,
        "--tls-key",
        key,
        verify=ssl.create_default_context(cafile=cert),
    )
    assert own.url.startswith("https")
    assert own.post([{"stream": name, "value": 1} for name in "abc"]).status_code == 422
    assert own.post([{"stream": name, "value": 1} for name in "ab"]).status_code == 200
    assert own.http.put("/v1/streams/c", json={}).status_code == 422
    own.http.delete("/v1/streams/a")
    assert own.post({"stream": "c", "value": 1}).status_code == 200


def test_a_bad_sensor_cannot_flood_or_forge_the_log(server):
    before = len(server.log.splitlines())
    for i in range(200):
        server.post({"stream": "a", "value": 1, f"\nERROR forged {i}" * 100: 1})
        with socket.create_connection(("127.0.0.1", server.port)) as sender:
            sender.sendall(b"nonsense\r\n\r\n")
            sender.recv(100)
    lines = server.log.splitlines()[before:]
    assert len(lines) <= 20
    assert all(len(line) < 1000 and not line.startswith("ERROR forged") for line in lines)


def test_the_log_says_how_much_it_held_back(monkeypatch):
    throttle = log.Throttle()
    *flood, later = [logging.makeLogRecord({"msg": "bad"}) for _ in range(9)]
    assert sum(map(throttle.filter, flood)) == 5
    monkeypatch.setattr(log, "PERIOD", -1)
    assert throttle.filter(later)
    assert "3 more" in later.getMessage()
