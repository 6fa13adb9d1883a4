"""A self-signed certificate for the tests' own servers and clients."""
import datetime
import ssl
import subprocess

NAMES = ["localhost", "api.test", "two.test", "moved.test", "pinned.test", "app.localhost", "api.example.test"]
ALL_NAMES = ",".join(["IP:127.0.0.1", "IP:::1", *(f"DNS:{name}" for name in NAMES)])


class Identity:
    def __init__(self, folder, common_name="test identity", names=ALL_NAMES):
        self.certificate, self.key = folder / "identity.pem", folder / "identity.key"
        subprocess.run(["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", "group:prime256v1",
                        "-subj", f"/CN={common_name}", *(["-addext", f"subjectAltName={names}"] if names else []),
                        "-addext", "keyUsage=keyCertSign,digitalSignature",
                        "-out", self.certificate, "-keyout", self.key], check=True, capture_output=True)

    def expire_in(self, seconds):
        from cryptography import x509  # here, since the benchmark has no need of it
        from cryptography.hazmat.primitives import hashes, serialization
        old, now = x509.load_pem_x509_certificate(self.certificate.read_bytes()), datetime.datetime.now(datetime.UTC)
        key = serialization.load_pem_private_key(self.key.read_bytes(), None)
        new = x509.CertificateBuilder(old.issuer, old.subject, key.public_key(), 1, now - datetime.timedelta(1),
                                      now + datetime.timedelta(seconds=seconds), list(old.extensions))
        self.certificate.write_bytes(new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))

    def server_context(self, wants_client=False):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.certificate)
        context.load_cert_chain(self.certificate, self.key)
        context.verify_mode = ssl.CERT_OPTIONAL if wants_client else ssl.CERT_NONE
        return context
