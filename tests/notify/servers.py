"""A real SMTP server, and doubles of Slack, Teams and PagerDuty, all on loopback."""

import json
import re
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

HOST = "127.0.0.1"
SECRET = "s3cretXYZ"


def certificate(path):
    """Writes a key with its self-signed certificate, and gives a server's context."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mail")
    day = timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.write_bytes(
        signed.public_bytes(pem) + key.private_bytes(pem, form, serialization.NoEncryption())
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path)
    return context


class MailServer:
    def __init__(self, **options):
        self.mails, self.refusals, self.logins = [], {}, []
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        self._controller = Controller(
            self, HOST, port, server_hostname="mail", authenticator=self._check, **options
        )
        self._controller.start()
        self.settings = {"host": HOST, "port": port, "security": "none", "from": "t@example.com"}

    def close(self):
        self._controller.stop()

    def _check(self, server, session, envelope, mechanism, login):
        self.logins.append(login.login.decode())
        return AuthResult(success=login.password.decode() == SECRET, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content, policy=policy.default)
        assert envelope.rcpt_tos == [mail["To"]]
        self.mails.append(mail)
        return "250 OK"

    def take(self):
        """Who was told what since the last call."""
        taken, self.mails = self.mails, []
        return [(mail["To"].partition("@")[0], headline(mail["Subject"])) for mail in taken]


def headline(title):
    return re.search(r"\[shop\] ((Escalation: )?[^:]+)", title)[1]


class Webhook:
    """`answers` are given first, each a status, a body and headers. `gate` holds answers back."""

    def __init__(self):
        self.posts, self.answers, self.requests = [], [], 0
        self.gate = threading.Event()
        self.gate.set()
        double = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                double.requests += 1
                double.path, double.headers = self.path, dict(self.headers)
                status, text, headers = (
                    double.answers.pop(0) if double.answers else (*double.take_in(body), {})
                )
                double.gate.wait()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(text)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://{HOST}:{self._server.server_port}/hook/{SECRET}"

    def close(self):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()


class Slack(Webhook):
    """Block Kit's limits: 50 blocks, and 1 to 3,000 characters of text. Success is a bare `ok`."""

    def take_in(self, body):
        post = json.loads(body)
        if not 0 < len(post["blocks"]) <= 50 or any(
            not 0 < len(element["text"]) <= 3000 for element in self.elements(post)
        ):
            return 400, "invalid_blocks"
        self.posts.append(post)
        return 200, "ok"

    @staticmethod
    def elements(post):
        return [
            e for block in post["blocks"] for part in block["elements"] for e in part["elements"]
        ]

    def take(self):
        taken, self.posts = self.posts, []
        return [headline(post["text"]) for post in taken]


class Teams(Webhook):
    """A workflow answers 202 to any JSON, and posts only an Adaptive Card of up to 28 KB."""

    def take_in(self, body):
        post = json.loads(body)
        [attachment] = post["attachments"]
        card = attachment["content"]
        if (
            len(body) <= 28_000
            and post["type"] == "message"
            and attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
            and card["type"] == "AdaptiveCard"
            and card["version"] <= "1.4"
        ):
            self.posts.append(card)
        return 202, ""


class PagerDuty(Webhook):
    """Events API v2, from its OpenAPI description and its pages on de-duplication and limits."""

    KEY = "0123456789abcdef0123456789abcdef"

    def __init__(self):
        super().__init__()
        self.alerts = []  # each with its `key`, `state` and the event that opened it
        self.channel = {
            "pagerduty": {"routing_key_env": "PAGER_KEY", "url": self.url.partition("/hook")[0]}
        }

    def take_in(self, body):
        event = json.loads(body)
        action, key, payload = event["event_action"], event["dedup_key"], event.get("payload", {})
        if self.path != "/v2/enqueue":
            return 404, ""
        if event["routing_key"] != self.KEY:
            return 400, "Invalid routing key"
        is_whole = action in ("acknowledge", "resolve") or (
            action == "trigger"
            and 0 < len(payload.get("summary", "")) <= 1024
            and payload.get("source")
            and payload.get("severity") in ("critical", "error", "warning", "info")
        )
        if not is_whole or len(key) > 255 or len(body) > 512_000:
            return 400, json.dumps(
                {"status": "invalid event", "errors": ["Event object is invalid"]}
            )
        alert = next((a for a in self.alerts if a["key"] == key and a["state"] != "resolved"), None)
        if action == "trigger" and not alert:
            self.alerts.append({"key": key, "state": "triggered", "event": event})
        elif alert and action != "trigger":  # without an open alert, these are dropped
            alert["state"] = f"{action}d"
        return 202, json.dumps({"status": "success", "dedup_key": key})

    @property
    def states(self):
        return [alert["state"] for alert in self.alerts]


class Receiver(Webhook):
    """Checks each signature with the library of the Standard Webhooks project."""

    SECRET = "whsec_" + "dHJ1ZXVw" * 5

    def take_in(self, body):
        try:
            self.posts.append(Verifier(self.SECRET).verify(body, self.headers))
        except WebhookVerificationError:
            return 401, ""
        return 200, ""


class Anything(Webhook):
    def take_in(self, body):
        self.posts.append(json.loads(body))
        return 200, ""
