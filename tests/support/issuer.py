"""An OAuth issuer on loopback that signs real tokens and grants whatever it is asked."""

import json
import secrets
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

DISCOVERY = ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"]


def new_key():
    return rsa.generate_private_key(65537, 2048)


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Endpoints)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.keys = {"first": new_key()}
        self.down, self.key_fetches = False, 0
        self.grants = {}
        self.person = {}
        """The claims of whoever signs in next, where they are not ada's."""
        self.odd = {}
        """By path: bytes to serve in place of the usual answer, or "trickle" for one that never ends."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def claims(self, audience, **changes):
        claims = {"iss": self.url, "aud": audience, "sub": "ada", "exp": time.time() + 600}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def token(self, audience, *, kid="first", key=None, header=None, **changes):
        header = {"kid": kid, **(header or {})}
        return jwt.encode(self.claims(audience, **changes), key or self.keys[kid], "RS256", header)


class _Endpoints(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, url = self.server, urlsplit(self.path)
        if issuer.down:
            self.reply(503, {})
        elif url.path in issuer.odd:
            self.reply_oddly(issuer.odd[url.path])
        elif url.path in DISCOVERY:
            endpoints = ("authorization", "token", "registration")
            metadata = {f"{name}_endpoint": f"{issuer.url}/{name}" for name in endpoints}
            metadata |= {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys"}
            methods = {
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }
            self.reply(200, metadata | methods)
        elif url.path == "/keys":
            issuer.key_fetches += 1
            to_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
            keys = [
                to_jwk(key.public_key(), True) | {"kid": kid} for kid, key in issuer.keys.items()
            ]
            self.reply(200, {"keys": keys})
        elif url.path == "/authorization":
            request, code = dict(parse_qsl(url.query)), secrets.token_hex()
            issuer.grants[code] = request
            back = urlencode({"code": code, "state": request["state"]})
            self.reply(302, {}, Location=f"{request['redirect_uri']}?{back}")
        else:
            self.reply(404, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/registration":
            self.reply(201, json.loads(body) | {"client_id": "tests"})
        else:
            grant = self.server.grants[dict(parse_qsl(body))["code"]]
            scope = grant.get("scope", "")
            token = self.server.token(grant["resource"], **{"scope": scope} | self.server.person)
            self.reply(200, {"access_token": token, "token_type": "Bearer", "scope": scope})

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def reply_oddly(self, body):
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            while body == "trickle":
                self.wfile.write(b" ")
                time.sleep(0.02)
            self.wfile.write(body)

    def log_message(self, *_):
        pass
