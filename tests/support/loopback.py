"""A throwaway HTTP server on 127.0.0.1."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def loopback(answer):
    """Yields the server's URL. `answer(path, body)` gives `(status, headers, content)`: bytes, or chunks of them."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, headers, content = answer(self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for chunk in [content] if isinstance(content, bytes) else content:
                    self.wfile.write(chunk)

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
