"""Serves its own 300 requests over loopback, each on a new thread. Every 50th sleeps."""

import http.client
import http.server
import itertools
import threading
import time

import nvtx

numbers = itertools.count(1)


def parse():
    return sum(range(20_000))


def reload_settings():
    time.sleep(0.2)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with nvtx.annotate("request"):
            parse()
            if next(numbers) % 50 == 0:
                reload_settings()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for _ in range(300):
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request("GET", "/")
    connection.getresponse().read()
    connection.close()
