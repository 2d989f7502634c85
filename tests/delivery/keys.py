"""Certificates and keys, made afresh for the tests."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

PASSWORD = "pässword of the key"
_USAGES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement "
    "key_cert_sign crl_sign encipher_only decipher_only"
)


@dataclass
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate
    issuer: "Identity | None"

    def save_key(self, path, password=PASSWORD):
        lock = serialization.BestAvailableEncryption(password.encode()) if password else None
        chain = [self.issuer.certificate] if self.issuer else []
        path.write_bytes(
            pkcs12.serialize_key_and_certificates(
                b"key", self.key, self.certificate, chain, lock or serialization.NoEncryption()
            )
        )
        return path

    def save_certificate(self, path):
        path.write_bytes(self.certificate.public_bytes(serialization.Encoding.PEM))
        return path


def identity(name, issuer=None, usage="digital_signature", days=(-30, 30), purposes=(), key=None):
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    start, end = (datetime.now(UTC) + timedelta(days=offset) for offset in days)
    builder = x509.CertificateBuilder(
        issuer_name=issuer.certificate.subject if issuer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
    )
    builder = builder.not_valid_before(start).not_valid_after(end)
    builder = builder.add_extension(x509.BasicConstraints(usage == "key_cert_sign", None), True)
    if usage:
        usages = x509.KeyUsage(**{each: each == usage for each in _USAGES.split()})
        builder = builder.add_extension(usages, critical=True)
    if purposes:
        builder = builder.add_extension(x509.ExtendedKeyUsage(purposes), critical=True)
    return Identity(key, builder.sign(issuer.key if issuer else key, hashes.SHA256()), issuer)


def authority(name="Example signing authority", issuer=None):
    return identity(name, issuer, usage="key_cert_sign")
