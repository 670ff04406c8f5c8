"""Serves a folder on loopback for the tests: web_server.py FOLDER [CERTIFICATE KEY].

A request's query chooses how the server behaves:

    redirect=URL        answer 302; "again" is the same URL
    status=N            answer N
    login=USER:WORD     demand basic authentication
    length=chunked      send no Content-Length, but chunks
    length=none         send no Content-Length, and close at the end
    validator=KIND      etag (the default), weak, date or none
    ranges=no           ignore Range
    ranges=blind        honour Range and ignore If-Range
    ranges=shifted      send a range that starts a byte early
    cut=N               close after N bytes of each body
    head=cut            close amid the headers
    echo=1              answer with the request's target, login and accepted codings, a line each
    stall=N             fall silent after N bytes of the body; -1 is before the headers
"""

import base64
import contextlib
import os
import socketserver
import ssl
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

FOLDER = Path(sys.argv[1])
PIECE = 1 << 16


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    options: dict[str, str]

    def do_GET(self) -> None:
        self.close_connection = True
        with (FOLDER / ".ranges").open("a") as log:
            print(self.headers.get("Range", "-"), file=log)
        url = urlsplit(self.path)
        self.options = dict(parse_qsl(url.query))
        path = FOLDER / unquote(url.path).lstrip("/")
        login = base64.b64encode(self.options.get("login", "").encode()).decode()
        if self.options.get("stall") == "-1":
            self.stall()
        elif self.options.get("head") == "cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nServer: x\r\n")
        elif "echo" in self.options:
            self.echo()
        elif login and self.headers.get("Authorization") != f"Basic {login}":
            self.send_error(401)
        elif "redirect" in self.options:
            target = self.path if self.options["redirect"] == "again" else self.options["redirect"]
            self.send_head(302, {"Location": target, "ETag": '"moved"', "Content-Length": "5"})
            self.wfile.write(b"moved")
        elif "status" in self.options:
            self.send_error(int(self.options["status"]))
        elif not path.is_file():
            self.send_error(404)
        else:
            self.send_file(path)

    def echo(self) -> None:
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        self.send_head(200, {})
        self.wfile.write(f"{self.path}\n{login}\n{self.headers.get('Accept-Encoding')}\n".encode())

    def send_file(self, path: Path) -> None:
        status = path.stat()
        tag, date = f'"{status.st_size}-{status.st_mtime_ns}"', self.date_time_string(int(status.st_mtime))
        headers = {
            "etag": {"ETag": tag, "Last-Modified": date},
            "weak": {"ETag": f"W/{tag}", "Last-Modified": date},
            "date": {"Last-Modified": date},
            "none": {},
        }[self.options.get("validator", "etag")]
        start = self.range_start(is_current=self.headers.get("If-Range") in (tag, date))
        if start is not None and start >= status.st_size:
            self.send_error(416)
            return
        if start is not None:
            headers["Content-Range"] = f"bytes {start}-{status.st_size - 1}/{status.st_size}"
        if "length" not in self.options:
            headers["Content-Length"] = str(status.st_size - (start or 0))
        elif self.options["length"] == "chunked":
            headers["Transfer-Encoding"] = "chunked"
        self.send_head(200 if start is None else 206, headers)
        self.send_body(path, start or 0, status.st_size)

    def range_start(self, *, is_current: bool) -> int | None:
        manner = self.options.get("ranges")
        if "Range" not in self.headers or manner == "no" or not (is_current or manner == "blind"):
            return None
        return int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) - (manner == "shifted")

    def send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def send_body(self, path: Path, start: int, size: int) -> None:
        is_chunked = self.options.get("length") == "chunked"
        end = min(size, start + int(self.options.get("cut") or self.options.get("stall") or size))
        with path.open("rb") as file:
            for offset in range(start, end, PIECE):
                piece = os.pread(file.fileno(), min(PIECE, end - offset), offset)
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)
        if end < size and "stall" in self.options:
            self.stall()
        elif end == size and is_chunked:
            self.wfile.write(b"0\r\n\r\n")

    def stall(self) -> None:
        """Says nothing until the client hangs up."""
        self.rfile.read()

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            super().handle()


def main() -> None:
    # HTTPServer would look up this machine's name.
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        if len(sys.argv) > 2:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(sys.argv[2], sys.argv[3])
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        print("port", server.server_address[1], flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
