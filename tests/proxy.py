"""An HTTP proxy on loopback that spoils the requests that it is told to."""

import http.client
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

CUT, LOST = "the answer is cut in mid-body", "the request is carried out and never answered"
_S3_CODES = {403: "AccessDenied", 409: "ConditionalRequestConflict", 500: "InternalError", 503: "SlowDown"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.choosing:
            fault = self.server.fault_for(self)
        if isinstance(fault, int) and fault:
            error = f"<Error><Code>{_S3_CODES[fault]}</Code><Message>Try again</Message></Error>".encode()
            return self.answer(fault, [("Content-Length", len(error))], b"" if self.command == "HEAD" else error)
        connection = http.client.HTTPConnection(self.server.target)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        connection.request(self.command, self.path, self.body, headers)
        response = connection.getresponse()
        data = response.read()
        connection.close()
        self.close_connection = fault in (CUT, LOST)
        if fault != LOST:
            headers = [pair for pair in response.getheaders() if pair[0].lower() != "transfer-encoding"]
            headers += [] if response.getheader("Content-Length") else [("Content-Length", len(data))]
            self.answer(response.status, headers, data[: len(data) // 2] if fault == CUT else data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def proxy(url, fault_for):
    """The address to use in place of `url`. `fault_for` gives a request's status, `CUT`, `LOST`, or else None."""
    target = urlsplit(url)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.target, server.fault_for, server.choosing = target.netloc, fault_for, threading.Lock()
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{target.path}"
        server.shutdown()
