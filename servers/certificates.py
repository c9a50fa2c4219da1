"""A throwaway certificate authority, with one server and one client certificate."""

import trustme
from cryptography.hazmat.primitives import serialization as pem


class Certificates:
    """Paths of PEM files. The client's name is `CN=client`, and `locked_client_key` opens with `key_password`."""

    key_password = "key-secret"

    def __init__(self, folder):
        self._folder = folder
        authority = trustme.CA()
        server = authority.issue_cert("127.0.0.1", "localhost")
        client = authority.issue_cert("client.test", common_name="client")
        self.ca = self._write("ca.pem", authority.cert_pem.bytes())
        self.server_cert = self._write("server.pem", server.cert_chain_pems[0].bytes())
        self.server_key = self._write("server.key", _key(server))
        self.server_bundle = self._write("server-bundle.pem", _key(server) + server.cert_chain_pems[0].bytes())
        self.client_cert = self._write("client.pem", client.cert_chain_pems[0].bytes())
        self.client_key = self._write("client.key", _key(client))
        self.locked_client_key = self._write("client-locked.key", _key(client, self.key_password))

    def _write(self, name, content):
        (self._folder / name).write_bytes(content)
        return str(self._folder / name)


def _key(certificate, password=None):
    """As PKCS #8, the only form that Kafka reads."""
    key = pem.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = pem.BestAvailableEncryption(password.encode()) if password else pem.NoEncryption()
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, lock)
