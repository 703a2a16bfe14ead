"""A load generator light enough to share two cores with the server, and the baselines to aim it at.

Run as `service_load.py http|mqtt PORT`, it is a baseline: it decodes, answers, and keeps nothing.
"""

import asyncio
import itertools
import json
import sys
import time
from typing import NamedTuple

import numpy as np
import uvloop
from websockets.asyncio.client import connect

START = 1_798_761_600
SECOND = "@" * 10  # in a template, stands for the second at which the request's readings start
TEMPLATES = 20


class Result(NamedTuple):
    rate: float  # readings a second
    p50: float = np.nan  # milliseconds
    p99: float = np.nan


def values(count, seed=0):
    """A noisy wave, with one spike in a thousand readings."""
    random = np.random.default_rng(seed)
    wave = 20 + 3 * np.sin(np.arange(count) * 2 * np.pi / 500) + random.normal(0, 0.3, count)
    return (wave + 30 * (random.random(count) < 0.001)).round(3)


def bodies(shape, streams, size):
    """Endless bodies of `size` readings a millisecond apart, dealt among `streams`, a second later each."""
    templates = []
    for row in values(size * TEMPLATES).reshape(TEMPLATES, size).tolist():
        times = [f"{SECOND}{i:03}" for i in range(size)]
        rows = list(zip(itertools.cycle(streams), times, row))
        objects = ",".join(f'{{"stream":"{s}","time":{t},"value":{v}}}' for s, t, v in rows)
        text = {
            "object": objects,
            "objects": f"[{objects}]",
            "lists": f'{{"stream":"{streams[0]}","time":[{",".join(times)}],"value":{row}}}',
            "lines": "\n".join(f"m,s={s} v={v} {t}" for s, t, v in rows),
        }[shape]
        templates.append(text.encode().split(SECOND.encode()))
    return ((b"%d" % second).join(parts) for second, parts in enumerate(itertools.cycle(templates), START))


def http(port, target, senders, size, seconds, pause=0.0):
    """A connection for each of `senders`, which posts its next body as soon as the last is answered."""
    latencies = []

    async def post(source, until):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" % target.encode()
        while time.perf_counter() < until:
            body = next(source)
            sent = time.perf_counter()
            writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
            answer = await reader.readuntil(b"\r\n\r\n")
            if not answer.startswith(b"HTTP/1.1 20"):
                raise RuntimeError(answer)
            if length := answer.partition(b"content-length: ")[2].partition(b"\r")[0]:
                await reader.readexactly(int(length))
            latencies.append(time.perf_counter() - sent)
            if pause:
                await asyncio.sleep(pause)
        writer.close()

    return _measure(post, senders, size, seconds, latencies)


def websocket(port, query, senders, size, seconds):
    """As `http`. `senders` are pairs of a stream and its bodies, and each gets its estimates back."""
    latencies = []

    async def exchange(sender, until):
        stream, source = sender
        url = f"ws://127.0.0.1:{port}/v1/live?precision=ms&stream={stream}{query}"
        async with connect(url, proxy=None, compression=None, max_size=None) as socket:
            while time.perf_counter() < until:
                body = next(source)
                sent = time.perf_counter()
                await socket.send(body)
                if (answer := await socket.recv(decode=False)).startswith(b'{"error"'):
                    raise RuntimeError(answer)
                latencies.append(time.perf_counter() - sent)

    return _measure(exchange, senders, size, seconds, latencies)


def _measure(talk, senders, size, seconds, latencies):
    async def together(duration):
        latencies.clear()
        started = time.perf_counter()
        await asyncio.gather(*(talk(sender, started + duration) for sender in senders))
        return time.perf_counter() - started

    uvloop.run(together(min(seconds / 5, 1)))  # makes the streams
    elapsed = uvloop.run(together(seconds))
    return Result(len(latencies) * size / elapsed, *np.percentile(latencies, [50, 99]) * 1000)


def _http_baseline(port):
    import msgspec
    import uvicorn
    from fastapi import FastAPI, Request, Response, WebSocket
    from line_protocol_parser import parse_line

    app = FastAPI()

    @app.post("/v1/readings")
    async def readings(request: Request):
        msgspec.json.decode(await request.body())
        return Response(status_code=204)

    @app.post("/write")
    async def lines(request: Request):
        for line in (await request.body()).splitlines():
            parse_line(line)
        return Response(status_code=204)

    @app.websocket("/v1/live")
    async def echo(socket: WebSocket):
        await socket.accept()
        async for body in socket.iter_bytes():
            await socket.send_text(msgspec.json.encode(msgspec.json.decode(body)).decode())

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error")


def _mqtt_baseline(port):
    from paho.mqtt.client import CallbackAPIVersion, Client

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: print("ready", flush=True)
    client.on_message = lambda _, __, message: client.publish(
        f"streamkern/{message.topic}", json.dumps({"raw": float(message.payload)})
    )
    client.connect("127.0.0.1", port)
    client.subscribe("baseline/#", 1)
    client.loop_forever()


if __name__ == "__main__":
    {"http": _http_baseline, "mqtt": _mqtt_baseline}[sys.argv[1]](int(sys.argv[2]))
