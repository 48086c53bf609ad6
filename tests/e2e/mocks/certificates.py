"""A certificate authority whose certificates pass OpenSSL's strict checks."""

import os
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


@dataclass
class Certificate:
    file: Path
    key_file: Path
    der: bytes

    def server_context(self, protocols):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.file, self.key_file)
        context.set_alpn_protocols(protocols)
        return context


def unique_name():
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"mock {os.urandom(6).hex()}")])


class Authority:
    def __init__(self, folder):
        self.folder = folder
        self.name = unique_name()
        self.key = ec.generate_private_key(ec.SECP256R1())
        draft = (
            self.draft(self.name, self.key, days_left=1)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(SIGNS_CERTIFICATES, critical=True)
        )
        self.file = self.save(draft.sign(self.key, hashes.SHA256()).public_bytes(Encoding.PEM))

    def issue(self, names, days_left=1):
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            self.draft(unique_name(), key, days_left)
            .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
            .sign(self.key, hashes.SHA256())
        )
        return Certificate(
            self.save(certificate.public_bytes(Encoding.PEM)),
            self.save(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())),
            certificate.public_bytes(Encoding.DER),
        )

    def draft(self, name, key, days_left):
        now = datetime.now(UTC)
        own_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(name)
            .issuer_name(self.name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=7))
            .not_valid_after(now + timedelta(days=days_left))
            .add_extension(own_id, critical=False)
            .add_extension(issuer_id, critical=False)
        )

    def save(self, pem):
        path = self.folder / f"{os.urandom(6).hex()}.pem"
        path.write_bytes(pem)
        path.chmod(0o644)
        return path
