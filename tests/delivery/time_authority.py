"""A real RFC 3161 authority on loopback: `openssl ts` behind a small HTTP server."""

import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from tests.delivery import keys

_SETTINGS = """
[tsa]
default_tsa = clock
[clock]
serial = serial
signer_cert = clock.pem
signer_key = clock.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256, sha384, sha512
ess_cert_id_alg = sha256
"""


@contextmanager
def time_authority(folder, issuer):
    """Its URL. The path /page answers with a web page, and /replay with its first reply."""
    clock = keys.identity("Example clock", issuer, purposes=[ExtendedKeyUsageOID.TIME_STAMPING])
    clock.save_certificate(folder / "clock.pem")
    private = clock.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "clock.key").write_bytes(private)
    (folder / "clock.cnf").write_text(_SETTINGS)
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            command = ["openssl", "ts", "-reply", "-config", "clock.cnf", "-queryfile", "query"]
            replies.append(subprocess.run(command, cwd=folder, capture_output=True).stdout)
            self.send_response(200)
            self.send_header("Content-Type", "application/timestamp-reply")
            self.end_headers()
            self.wfile.write({"/page": b"<p>", "/replay": replies[0]}.get(self.path, replies[-1]))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
