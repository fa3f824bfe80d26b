"""The station's own certificate authority, and the certificate that its gate shows."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cellfed_client.enrolment import STATION_NAME
from cellfed_server.station.home import Home, write_secret
from channel_emulator.errors import InputError

# Valid at any date: a board with a wrong clock then gets far enough to learn the station's time, and say so.
_ALWAYS = datetime(1969, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_AUTHORITY_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "cellfed station authority")])
_SIGNS_CERTIFICATES = x509.KeyUsage(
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


class Authority:
    """Made at first use, and kept in the station's home."""

    def __init__(self, home: Home) -> None:
        path = home.path / "authority.pem"
        with home.editing():
            if not path.exists():
                write_secret(path, _new_authority())
        try:
            key = serialization.load_pem_private_key(path.read_bytes(), password=None)
            self._certificate = x509.load_pem_x509_certificate(path.read_bytes())
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise ValueError("it is not an elliptic-curve key")
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot use {path}: {error}. Restore it, or delete it and enroll every node again."
            ) from error
        self._key = key

    @property
    def certificate(self) -> bytes:
        return self._certificate.public_bytes(serialization.Encoding.PEM)

    def issue(self, hosts: Iterable[str]) -> bytes:
        """A new key and its certificate, as one PEM. Only stock SuperNodes look at `hosts`."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [_general_name(host) for host in dict.fromkeys([STATION_NAME, *hosts]) if host.isascii()]
        certificate = (
            _template(key, x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, STATION_NAME)]))
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False
            )
            .sign(self._key, hashes.SHA256())
        )
        return _pem(key, certificate)


def _new_authority() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _template(key, _AUTHORITY_NAME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, hashes.SHA256())
    )
    return _pem(key, certificate)


def _template(key: ec.EllipticCurvePrivateKey, subject: x509.Name) -> x509.CertificateBuilder:
    builder = x509.CertificateBuilder(
        _AUTHORITY_NAME, subject, key.public_key(), x509.random_serial_number(), *_ALWAYS
    )
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        return x509.DNSName(host)


def _pem(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + certificate.public_bytes(pem)
