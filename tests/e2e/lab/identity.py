"""A self-signed certificate for the tests' own servers and clients."""
import ssl
import subprocess

NAMES = ["localhost", "api.test", "two.test", "moved.test", "pinned.test", "app.localhost", "api.example.test"]


class Identity:
    def __init__(self, folder):
        self.certificate, self.key = folder / "identity.pem", folder / "identity.key"
        names = ",".join(["IP:127.0.0.1", "IP:::1", *(f"DNS:{name}" for name in NAMES)])
        subprocess.run(["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", "group:prime256v1",
                        "-subj", "/CN=test identity", "-addext", f"subjectAltName={names}",
                        "-addext", "keyUsage=keyCertSign,digitalSignature",
                        "-out", self.certificate, "-keyout", self.key], check=True, capture_output=True)

    def server_context(self, wants_client=False):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.certificate)
        context.load_cert_chain(self.certificate, self.key)
        context.verify_mode = ssl.CERT_OPTIONAL if wants_client else ssl.CERT_NONE
        return context
