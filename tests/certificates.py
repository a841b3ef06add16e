"""Certificates made by cryptography, standing for a user's own."""

import datetime
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

DER, PEM = serialization.Encoding.DER, serialization.Encoding.PEM


@dataclass
class Issued:
    certificate: x509.Certificate
    key: object

    def _key_as(self, encoding):
        form = serialization.PrivateFormat.PKCS8
        return self.key.private_bytes(encoding, form, serialization.NoEncryption())

    der = property(lambda self: self.certificate.public_bytes(DER))
    pem = property(lambda self: self.certificate.public_bytes(PEM))
    key_der = property(lambda self: self._key_as(DER))
    key_pem = property(lambda self: self._key_as(PEM))


def issue(name, key, issuer=None, ca=False, days=(-1, 1), san=True):
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    begins, ends = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(d) for d in days)
    issuer_name, signer = (issuer.certificate.subject, issuer.key) if issuer else (subject, key)
    builder = x509.CertificateBuilder(
        issuer_name, subject, key.public_key(), x509.random_serial_number(), begins, ends
    ).add_extension(x509.BasicConstraints(ca or not issuer, None), critical=True)
    if san:
        names = x509.SubjectAlternativeName([x509.DNSName(f"{name}.pqike.test")])
        builder = builder.add_extension(names, critical=False)
    hashed = isinstance(signer, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey)
    return Issued(builder.sign(signer, hashes.SHA256() if hashed else None), key)
