"""A site's certificate authority, the server certificates that it signs, and SSH keys."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# With no clock battery and no internet a Pi believes any date, and nobody is there to renew a certificate.
# Apple refuses a server certificate of over 825 days only if it begins after 1 July 2019, so this must stay earlier.
VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)
VALID_UNTIL = datetime(2099, 12, 31, tzinfo=UTC)


@dataclass(frozen=True)
class KeyPair:
    """Both in PEM."""

    certificate: bytes
    key: bytes

    def names(self) -> set[str]:
        """The host names and addresses that a server certificate is good for."""
        extensions = x509.load_pem_x509_certificate(self.certificate).extensions
        return {str(name.value) for name in extensions.get_extension_for_class(x509.SubjectAlternativeName).value}


def new_authority(site_name: str) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _common_name(f"chirpfix {site_name}")
    signing_only = x509.KeyUsage(
        digital_signature=False, content_commitment=False, key_encipherment=False, data_encipherment=False,
        key_agreement=False, key_cert_sign=True, crl_sign=True, encipher_only=False, decipher_only=False,
    )  # fmt: skip
    draft = (
        _draft(name, key, issuer=name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signing_only, critical=True)
    )
    return _signed(draft, key, signer=key)


def new_server(authority: KeyPair, hosts: Sequence[str]) -> KeyPair:
    signer = serialization.load_pem_private_key(authority.key, password=None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.load_pem_x509_certificate(authority.certificate).subject
    draft = (
        _draft(_common_name("chirpfix server"), key, issuer)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
    )
    return _signed(draft, key, signer)


def new_ssh_key() -> tuple[bytes, bytes]:
    """Private, then public. No stock host key has this curve, so a Pi can offer this one beside its own."""
    key = ec.generate_private_key(ec.SECP384R1())
    encoding, plain = serialization.Encoding, serialization.NoEncryption()
    public = key.public_key().public_bytes(encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return key.private_bytes(encoding.PEM, serialization.PrivateFormat.OpenSSH, plain), public


def _common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text.encode()[:64].decode(errors="ignore"))])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey, issuer: x509.Name) -> x509.CertificateBuilder:
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), VALID_FROM, VALID_UNTIL
    )
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _signed(
    draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> KeyPair:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return KeyPair(draft.sign(signer, hashes.SHA256()).public_bytes(pem), private)
