"""An RFC 3161 authority on loopback, whose replies are made by `openssl ts -reply`."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from mocks.certificates import Authority, unique_name

CONFIG = """
[tsa]
default_tsa = mock
[mock]
serial = {folder}/serial
signer_cert = {certificate}
signer_key = {key}
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = {digests}
ess_cert_id_alg = sha256
"""


def openssl(*words, input=None):
    return subprocess.run(["openssl", *map(str, words)], input=input, capture_output=True)


class TimeAuthority:
    """`answer` turns a query into a status and a body, and a test may replace it."""

    def __init__(self, folder):
        self.folder = folder
        self.root = Authority(folder)
        self.queries = []
        self.answer = lambda query: (200, self.reply_to(query))
        key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
        draft = self.root.draft(unique_name(), key, days_left=1).add_extension(usage, critical=True)
        certificate = draft.sign(self.root.key, hashes.SHA256())
        self.name = certificate.subject.rfc4514_string()
        self.certificate = self.root.save(certificate.public_bytes(Encoding.PEM))
        self.key = self.root.save(
            key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        )

    def reply_to(self, query, digests="sha256"):
        config = self.folder / "tsa.cnf"
        config.write_text(CONFIG.format(digests=digests, **vars(self)))
        done = openssl("ts", "-reply", "-config", config, "-queryfile", "/dev/stdin", input=query)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def __enter__(self):
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                query = self.rfile.read(int(self.headers["Content-Length"]))
                is_query = self.headers["Content-Type"] == "application/timestamp-query"
                status, body = authority.answer(query) if is_query else (415, b"")
                authority.queries.append(query)
                self.send_response(status)
                self.send_header("Content-Type", "application/timestamp-reply")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/tsr"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def config(self, interval="1h"):
        return (
            f"audit: {{timestamp_authority: '{self.url}', timestamp_ca_file: {self.root.file}, "
            f"timestamp_interval: {interval}}}\n"
        )
