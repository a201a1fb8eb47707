"""An OpenID provider on loopback that signs `email` in without asking.

Written from OpenID Connect Core and Discovery 1.0, RFC 6749 and RFC 7636.
"""

import hashlib
import json
import secrets
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa


@cache
def rsa_key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def jwk(key, algorithm, **fields):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | fields


class IdentityProvider:
    """`metadata`, `claims` and `userinfo` override what it sends. A None leaves the field out."""

    def __init__(self, issuer, email):
        self.issuer, self.email = issuer, email
        self.client_id = "trueup"
        self.client_secret = "s3cret: +/%"  # None for a public client
        self.metadata, self.claims, self.userinfo = {}, {}, {}
        self.error = None  # what the authorization endpoint answers instead of a code
        self.answers = {}  # by path: a status and a body to send instead
        self.requests = []  # paths
        self._codes, self._tokens = {}, {}
        self.use_key(rsa_key("first"), "RS256", "first")

    def use_key(self, key, algorithm, kid):
        self.key, self.algorithm = key, algorithm
        self.header = _present({"kid": kid})
        self.keys = [jwk(key, algorithm, use="sig", **self.header)]

    def answer(self, method, path, given, authorization):
        self.requests.append(path)
        if path in self.answers:
            return self.answers[path]
        match method, path:
            case "GET", "/.well-known/openid-configuration":
                return 200, self._configuration()
            case "GET", "/keys":
                return 200, {"keys": self.keys}
            case "GET", "/authorize":
                return self._authorize(given)
            case "POST", "/token":
                return self._token(given, authorization)
            case "GET", "/userinfo":
                person = self._tokens.get(authorization)
                return (200, _present(person | self.userinfo)) if person else (401, b"")
        return 404, b"Not found"

    def _configuration(self):
        usual = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "jwks_uri": f"{self.issuer}/keys",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "code_challenge_methods_supported": ["S256"],
        }
        return _present(usual | self.metadata)

    def _authorize(self, query):
        wanted = {
            "client_id": self.client_id,
            "response_type": "code",
            "code_challenge_method": "S256",
        }
        scopes = query.get("scope", "").split()
        if not wanted.items() <= query.items() or "openid" not in scopes:
            return 400, {"error": "invalid_request"}
        person = {"sub": hashlib.sha256(self.email.encode()).hexdigest()}
        if "email" in scopes:
            person |= {"email": self.email, "email_verified": True}
        code = secrets.token_urlsafe()
        self._codes[code] = query, person
        answer = (self.error or {"code": code}) | {"state": query.get("state"), "iss": self.issuer}
        return 302, f"{query['redirect_uri']}?{urlencode(_present(answer))}"

    def _token(self, form, authorization):
        method, client = "client_secret_post", [form.get("client_id"), form.get("client_secret")]
        if authorization.startswith("Basic "):
            method = "client_secret_basic"
            client = list(map(unquote_plus, b64decode(authorization[6:]).decode().split(":", 1)))
        known = self.metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if client != [self.client_id, self.client_secret] or (client[1] and method not in known):
            return 401, {"error": "invalid_client"}
        if form.get("grant_type") != "authorization_code":
            return 400, {"error": "unsupported_grant_type"}
        asked, person = self._codes.pop(form.get("code"), ({}, None))
        hashed = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = urlsafe_b64encode(hashed).decode().rstrip("="), form.get("redirect_uri")
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return 400, {"error": "invalid_grant"}
        now, access = int(time.time()), secrets.token_urlsafe()
        self._tokens[f"Bearer {access}"] = person
        claims = {"iss": self.issuer, "aud": self.client_id, "iat": now, "exp": now + 300}
        claims |= person | {"nonce": asked.get("nonce")} | self.claims
        token = jwt.encode(_present(claims), self.key, self.algorithm, self.header)
        return 200, {"access_token": access, "token_type": "Bearer", "id_token": token}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(urlsplit(self.path).query)

    def do_POST(self):
        self._reply(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def _reply(self, encoded):
        path, authorization = urlsplit(self.path).path, self.headers.get("Authorization", "")
        given = dict(parse_qsl(encoded))
        status, body = self.server.provider.answer(self.command, path, given, authorization)
        self.send_response(status)
        if status == 302:
            self.send_header("Location", body)
            body = b""
        if not isinstance(body, bytes):
            self.send_header("Content-Type", "application/json")
            body = json.dumps(body).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _present(fields):
    return {name: value for name, value in fields.items() if value is not None}


@contextmanager
def identity_provider(email="owner@example.com"):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.provider = IdentityProvider(f"http://127.0.0.1:{server.server_port}", email)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.provider
        finally:
            server.shutdown()
            thread.join()
