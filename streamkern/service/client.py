"""Sends readings to a running service, each exactly once."""

import http.client
import os
import time
import uuid
from collections.abc import Sequence
from typing import Self
from urllib.parse import urlsplit

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from streamkern.service import limits

READINGS_PER_REQUEST = 10_000
BUSY = {408, 429, 502, 503, 504}


class ServiceError(OSError):
    """The service refused the readings, or could not be reached."""


class Client:
    """A connection to a running `streamkern serve`, for sending readings. `with` closes it.

    Parameters
    ----------
    url
        The service's address, such as "http://localhost:8000".
    token
        The service's token. None takes `STREAMKERN_TOKEN` from the environment.
    patience
        Once the service has answered, a request that fails is tried again for this many seconds under one
        `Idempotency-Key`, so nothing is lost or counted twice across a restart.

    Examples
    --------
    With the service running::

        with Client("http://localhost:8000") as client:
            client.send(["tank/level"], [0], [1_800_000_000 * 10**9], [1.5])
    """

    def __init__(self, url: str, *, token: str | None = None, patience: float = 120.0) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"expected a URL such as http://localhost:8000, not {url!r}")
        connect = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._address = parts.netloc.rpartition("@")[2]
        self._connection = connect(self._address, timeout=max(patience, 10.0))
        root = parts.path.rstrip("/").removesuffix("/v1/readings")
        self._target = f"{root}/v1/readings?quiet=true&precision=ns"
        self._headers = {"Content-Type": "application/json"}
        if token := token or os.environ.get("STREAMKERN_TOKEN", "").strip():
            self._headers["Authorization"] = f"Bearer {token}".encode().decode("latin-1")  # as UTF-8
        self._patience = patience
        self._answered = False
        self._ends: dict[str, tuple[int, list[float]]] = {}  # each stream's last time, and its values then

    def send(self, names: Sequence[str], codes: ArrayLike, times: ArrayLike, values: ArrayLike) -> None:
        """Send readings, and return once all of them are on disk.

        Parameters
        ----------
        names
            The streams' names.
        codes
            A whole number for each row: row i goes to the stream `names[codes[i]]`.
        times
            `datetime64`, or integer nanoseconds since 1970.
        values
            The readings. NaN is a missing one.

        Raises
        ------
        ServiceError
            An `OSError`: the service refused the readings, or could not be reached. Rows go in requests of
            10,000, and those of earlier requests stay stored.

        Examples
        --------
        To send a log that has dates::

            from streamkern.logs import read

            with Client("http://localhost:8000") as client:
                for readings in read("tank.csv"):
                    client.send(*readings)
        """
        streams, readings = np.asarray(codes), np.asarray(values, dtype=np.float64)
        stamps = np.asarray(times, dtype="datetime64[ns]").view(np.int64)
        for start in range(0, len(streams), READINGS_PER_REQUEST):
            order = start + np.argsort(streams[start : start + READINGS_PER_REQUEST], kind="stable")
            runs = np.split(order, np.flatnonzero(np.diff(streams[order])) + 1)
            self._send([(names[streams[r[0]]], stamps[r].tolist(), readings[r].tolist()) for r in runs])

    def close(self) -> None:
        """Close the connection.

        Examples
        --------
        >>> Client("http://localhost:8000").close()
        """
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, runs: list[tuple[str, list[int], list[float]]]) -> None:
        """Readings of one time go again with those that follow, or equal ones would pass for repeats."""
        items, ends, count = [], {}, 0
        for name, times, values in runs:
            last, before = self._ends.get(name, (None, []))
            if last == times[0]:
                times, values = times[:1] * len(before) + times, before + values
            items.append({"stream": name, "time": times, "value": values})
            ends[name] = times[-1], [v for t, v in zip(times, values, strict=True) if t == times[-1]]
            count += len(times)
        if count > limits.BATCH_READINGS:
            raise ServiceError(
                f"over {limits.BATCH_READINGS:,} readings have one time; they need a finer clock"
            )
        self._deliver(msgspec.json.encode(items))
        self._ends |= ends

    def _deliver(self, body: bytes) -> None:
        headers = self._headers | {"Idempotency-Key": uuid.uuid4().hex}
        started, pause = time.monotonic(), 0.05
        while (obstacle := self._try(body, headers)) is not None:
            # A mistyped address should not take minutes to show.
            patience = self._patience if self._answered else min(self._patience, 3.0)
            if time.monotonic() - started > patience:
                raise ServiceError(f"cannot send to {self._address}: {obstacle}")
            time.sleep(pause)
            pause = min(2 * pause, 2.0)

    def _try(self, body: bytes, headers: dict[str, str]) -> str | None:
        """Post once. Returns what stood in the way, if another try may succeed."""
        try:
            self._connection.request("POST", self._target, body, headers)
            response = self._connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            return str(error)
        self._answered = True
        if response.status == 204:
            return None
        answer = f"{response.status} {_detail(text) or response.reason}"
        if response.status in BUSY:
            return answer
        raise ServiceError(f"{self._address} refused the readings: {answer}")


def _detail(text: bytes) -> str | None:
    try:
        return msgspec.json.decode(text, type=dict[str, str]).get("detail")
    except msgspec.DecodeError:
        return None
