"""An HTTP connection whose headers are bounded. uvicorn's own holds any amount, before the token is seen."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamkern.service import limits


class Connection(HttpToolsProtocol):
    _held = 0  # bytes received since the parser last handed anything on

    def data_received(self, data: bytes | memoryview) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > limits.HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)
