"""An HTTP server on loopback with forked workers. Each request is an NVTX range named by its path."""

import http.server
import os
import signal

import nvtx


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with nvtx.annotate(self.path, domain="server"):
            body = str(os.getpid()).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
nvtx.mark("listening", domain="server")
workers = []
for _ in range(3):
    pid = os.fork()
    if pid == 0:
        signal.alarm(120)
        with nvtx.annotate("serve"):
            server.serve_forever()
    workers.append(pid)
print(server.server_address[1], flush=True)
input()
for pid in workers:
    os.kill(pid, signal.SIGKILL)
