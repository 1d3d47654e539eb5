"""A real HTTP server on loopback whose replies the test scripts."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DATE = "Mon, 06 Jul 2026 10:00:00 GMT"


def item(title, link=None, guid=None, date=DATE, extra=""):
    fields = {"title": title, "link": link, "guid": guid, "pubDate": date}
    return (
        "<item>" + "".join(f"<{name}>{value}</{name}>" for name, value in fields.items() if value) + extra + "</item>"
    )


def rss(*items, title="Good Hope Times", site="https://goodhope.example/", encoding="utf-8"):
    head = f'<?xml version="1.0" encoding="{encoding}"?><rss version="2.0"><channel><title>{title}</title><link>{site}</link>'
    return f"{head}{''.join(items)}</channel></rss>".encode(encoding)


class FeedServer(ThreadingHTTPServer):
    """A route is a body, a (status, headers, body), or a function of the request that returns one. A body may be chunks."""

    request_queue_size = 1024

    def __init__(self, host="127.0.0.1", port=0, routes=None, tls=None):
        super().__init__((host, port), _Handler)
        self.routes = {} if routes is None else routes
        self.requests = defaultdict(list)
        self.scheme = "https" if tls else "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def serve(self, path, reply):
        self.routes[path] = reply
        return "{}://{}:{}{}".format(self.scheme, *self.server_address, path)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests[self.path].append(self.headers)
        reply = self.server.routes.get(self.path, (404, {}, b""))
        reply = reply(self) if callable(reply) else reply
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def do_POST(self):
        self.json = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()

    def log_message(self, *_):
        pass
