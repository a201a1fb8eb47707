"""The BigQuery double's HTTP: bearer tokens, and errors in Google's format."""

import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from services.bigquery_engine import Refusal

WRITER, READER = "writer@example.com", "reader@example.com"
TOKENS = {"writer-t0ken": WRITER, "reader-t0ken": READER}
_STATUS = {"notFound": 404, "duplicate": 409, "authError": 401, "backendError": 503}
_STATUS |= {"accessDenied": 403, "rateLimitExceeded": 403, "quotaExceeded": 403}
_STATUS |= dict.fromkeys(("billingNotEnabled", "blocked", "accessNotConfigured"), 403)
_STATUS |= {"responseTooLarge": 403, "internalError": 500, "badGateway": 502, "stopped": 499}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        url, status = urlsplit(self.path), 200
        sent = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        user = TOKENS.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        query = {}
        for key, value in parse_qsl(url.query):
            query[key] = f"{query[key]},{value}" if key in query else value
        try:
            if url.path == "/token":  # OAuth's, for a refresh token or a service account's key
                answer = {"access_token": "reader-t0ken", "expires_in": 3600}
            elif user is None:
                raise Refusal("authError", "Request had invalid authentication credentials.")
            else:
                body = json.loads(sent or "{}")
                answer = self.server.bigquery.answer(self.command, url.path, user, query, body)
        except Refusal as refusal:
            status = _STATUS.get(refusal.reason, 400)
            error = {"reason": refusal.reason, "message": refusal.message}
            answer = {"error": {"code": status, "message": refusal.message, "errors": [error]}}
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve  # noqa: N815

    def log_message(self, *_):
        pass
