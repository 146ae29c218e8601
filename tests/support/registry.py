"""A schema registry on loopback, with just the routes that a consumer calls."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro

COUNT_SCHEMA = {
    "type": "record",
    "name": "Count",
    "fields": [
        {"name": "segment_id", "type": "string"},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "count", "type": ["null", "int"]},
    ],
}


def framed(schema_id, schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return b"\0" + schema_id.to_bytes(4) + stream.getvalue()


class Registry:
    """Serves COUNT_SCHEMA as schema 1. While `failing` is a status, that is every answer."""

    def __init__(self, authorization=None):
        self.routes = {"/schemas/ids/1": {"schema": json.dumps(COUNT_SCHEMA)}}
        self.failing = None
        self.requests = 0
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                allowed = self.headers["Authorization"] == authorization
                status, reply = registry.answer(self.path.partition("?")[0], allowed)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, path, allowed):
        self.requests += 1
        if status := self.failing or (None if allowed else 401):
            return status, {"error_code": status, "message": "no"}
        if path in self.routes:
            return 200, self.routes[path]
        return 404, {"error_code": 40403, "message": "Schema not found"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
