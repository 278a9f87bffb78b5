"""A private CA, with a certificate for a server on loopback and one for its client."""

import ssl

import trustme


class Certificates:
    """Each attribute is the path of a PEM file in `folder`."""

    def __init__(self, folder, organization=None):
        authority = trustme.CA()
        server = authority.issue_cert("127.0.0.1", "localhost")
        client = authority.issue_cert(
            "ada.example", common_name="ada", organization_name=organization
        )

        def write(name, pem):
            pem.write_to_path(folder / name)
            return str(folder / name)

        self.ca = write("ca.pem", authority.cert_pem)
        self.server_cert = write("server.pem", server.cert_chain_pems[0])
        self.server_key = write("server.key", server.private_key_pem)
        self.cert = write("client.pem", client.cert_chain_pems[0])
        self.key = write("client.key", client.private_key_pem)

    def client_context(self):
        context = ssl.create_default_context(cafile=self.ca)
        context.load_cert_chain(self.cert, self.key)
        return context

    def server_context(self):
        """It refuses a client that has no certificate."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca)
        context.load_cert_chain(self.server_cert, self.server_key)
        context.verify_mode = ssl.CERT_REQUIRED
        return context
