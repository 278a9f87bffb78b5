"""An HTTP API on loopback that records requests and answers as it is told, and a caller for it."""

import json
import socket
import threading
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import httpx2
from actionspec.pipeline.calls import Approval, Call, Failure, Success

HANG_UP = object()
"""A reply that closes the connection without a word."""


class FormPart(NamedTuple):
    name: str
    filename: str | None
    content_type: str | None
    content: bytes


@dataclass
class Recorded:
    """A request as it arrived. `target` and `path` are still percent-encoded."""

    method: str
    target: str
    headers: httpx2.Headers
    body: bytes
    connection: int
    """The client's port, which tells one connection from another."""

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return parse_qsl(self.body.decode(), keep_blank_values=True)

    @property
    def cookies(self):
        return dict(
            pair.split("=", 1) for pair in self.headers.get("cookie", "").split("; ") if pair
        )

    @property
    def parts(self):
        head = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode()
        return [
            FormPart(
                part.get_param("name", header="content-disposition"),
                part.get_filename(),
                part["content-type"],
                part.get_payload(decode=True),
            )
            for part in BytesParser(policy=HTTP).parsebytes(head + self.body).iter_parts()
        ]


@dataclass
class Reply:
    """`body` is bytes, or an iterator of bytes to stream, or anything else to send as JSON."""

    body: Any = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class MockUpstream(ThreadingHTTPServer):
    """Set `respond` to a function from a `Recorded` to a `Reply`, or use `answer` or `script`."""

    request_queue_size = 256

    def __init__(self, tls=None):
        # The port is ours from here on, and refuses connections until the mock is entered.
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        """A reply that is to be slow waits for this."""
        self.reset()

    def reset(self):
        self.requests = []
        self.answer({})

    def answer(self, body=b"", status=200, headers=None):
        self.script(Reply(body, status, headers or {}))

    def script(self, *replies):
        """Give these replies in turn, and the last one from then on."""
        waiting = list(replies)
        self.respond = lambda request: waiting.pop(0) if waiting[1:] else waiting[0]

    def __enter__(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        raw = [(name.encode(), value.encode("latin-1")) for name, value in self.headers.items()]
        target = self.requestline.split()[1]
        request = Recorded(self.command, target, httpx2.Headers(raw), body, self.client_address[1])
        self.server.requests.append(request)
        if (reply := self.server.respond(request)) is HANG_UP:
            self.close_connection = True
        else:
            self.send(reply)

    def send(self, reply):
        body, headers = reply.body, httpx2.Headers(reply.headers)
        if hasattr(body, "__next__"):
            headers["connection"] = "close"
        else:
            if not isinstance(body, bytes):
                body = json.dumps(body).encode()
                headers.setdefault("content-type", "application/json")
            headers.setdefault("content-length", str(len(body)))
            body = [] if self.command == "HEAD" or reply.status in (204, 304) else [body]
        self.send_response(reply.status)
        for name, value in headers.multi_items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in body:
            self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class Calls:
    """Calls a running server's actions as one caller, who approves unless `approves` is cleared."""

    def __init__(self, server, caller=None, token=None):
        self.server, self.caller, self.token = server, caller, token
        self.questions, self.approves = [], True

    async def _approve(self, request):
        self.questions.append(request.message)
        return self.approves

    async def outcome(self, action, arguments):
        approval = Approval(ask=self._approve)
        call = Call(action, arguments, self.caller, approval=approval, token=self.token)
        return await self.server.call(call)

    async def ok(self, action, /, **arguments):
        outcome = await self.outcome(action, arguments)
        assert isinstance(outcome, Success), outcome
        return outcome.value

    async def error(self, tag, action, /, **arguments):
        outcome = await self.outcome(action, arguments)
        assert isinstance(outcome, Failure) and outcome.tag == tag, outcome
        return outcome.body


@asynccontextmanager
async def calling(server, caller=None, token=None):
    async with server.running():
        yield Calls(server, caller, token)
