"""Tokens, and who is at the command line."""

import hashlib
import os
import re
import secrets
from collections.abc import Sequence
from datetime import timedelta

from trueup.core.access import ROLES, Identity, Role, StoredToken, Token, require_scope
from trueup.core.base import utc_now
from trueup.core.errors import InputError, RefusedError
from trueup.core.settings import is_address
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import NOBODY, Workspace, refusals_audited


def identify(workspace: Workspace) -> Identity:
    if secret := os.environ.get("TRUEUP_TOKEN", "").strip():
        with workspace.store.reading() as tx:
            found = authenticate(tx, secret)
        if found is None:
            raise RefusedError(
                f"TRUEUP_TOKEN is no live token of the project {workspace.project.name}: it is "
                "mistyped, expired or revoked. Ask an admin for a new one."
            )
        return found
    # Anybody can set user.email. That is accepted only where the store is their own file anyway.
    scopes = ROLES["agent" if workspace.store_url else "admin"]
    return Identity(name=workspace.git.user_email() or NOBODY, via="git", scopes=scopes)


def authenticate(tx: Transaction, secret: str) -> Identity | None:
    live = (token for token in tx.tokens(hashed(secret)) if token.is_live(utc_now()))
    return next((token.identity for token in live), None)


def hashed(secret: str) -> str:
    """Fast and unsalted, which is safe for 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(
    workspace: Workspace,
    name: str,
    *,
    role: Role | None = None,
    person: str | None = None,
    scopes: Sequence[str] = (),
    days: float | None = None,
) -> tuple[Token, str]:
    """The record, and the secret, which cannot be read again."""
    who = workspace.who
    if not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise InputError("Name the token in up to 60 letters, digits, spaces and . _ - signs.")
    if _is_an_id(name):
        raise InputError(f"{name} looks like a token's id. Name it for what it is used for.")
    if not is_address(person := person or who.name) and not who.agent:
        raise InputError(f"{person!r} is not an e-mail address. Pass --for ADDRESS.")
    with refusals_audited(workspace, "token", name), workspace.store.transaction() as tx:
        first = bool(workspace.store_url) and not tx.tokens()
        role = role or ("admin" if first else "owner" if "decide" in who.scopes else "viewer")
        if unknown := set(scopes) - set(ROLES[role]):
            raise InputError(
                f"The role {role} has no scope {min(unknown)}. It has {', '.join(ROLES[role])}."
            )
        granted = tuple(scope for scope in ROLES[role] if not scopes or scope in scopes)
        if first and "admin" not in granted:
            raise InputError("A shared store's first token must be an admin's, to make the others.")
        now = utc_now()
        expires = now + timedelta(days=days) if days else None
        if not first:
            own = who.via != "git" and not who.agent and person.casefold() == who.name.casefold()
            for scope in ("decide", *granted) if own else ("admin",):
                require_scope(who, scope)
            if who.token and (limit := tx.token(who.token).expires_at):
                expires = min(expires or limit, limit)
        if any(token.name == name and token.is_live(now) for token in tx.tokens()):
            raise InputError(f"A live token is named {name}. Revoke it, or choose another name.")
        secret = f"trueup_{secrets.token_urlsafe(32)}"
        token = StoredToken(
            name=name,
            person=person,
            role=role,
            scopes=granted,
            created_by=who.name,
            created_at=now,
            expires_at=expires,
            hash=hashed(secret),
        )
        shown = _shown(tx.save_token(token))
        tx.audit(who.name, "token.created", shown.id, shown.model_dump(mode="json"))
        return shown, secret


def tokens(workspace: Workspace) -> list[Token]:
    """An admin sees all of them, and anybody else their own."""
    who = workspace.who
    with workspace.store.reading() as tx:
        return [_shown(t) for t in tx.tokens() if "admin" in who.scopes or _is_own(who, t)]


def revoke_token(workspace: Workspace, id: str) -> Token:
    who = workspace.who
    with refusals_audited(workspace, "token", id[:60]), workspace.store.transaction() as tx:
        # An id comes first: a token from an earlier release may be named like another's id.
        named = [] if _is_an_id(id) else [token for token in tx.tokens() if token.name == id]
        token = named[-1] if named else tx.token(id)
        if not _is_own(who, token):
            require_scope(who, "admin")
        if not token.revoked_at:
            token = tx.save_token(token.but(revoked_at=utc_now()))
            tx.audit(who.name, "token.revoked", token.id, {"name": token.name})
        return _shown(token)


def _is_an_id(text: str) -> bool:
    return bool(re.fullmatch(r"TOK-[0-9]{1,9}", text.strip().upper()))


def _is_own(who: Identity, token: Token) -> bool:
    mine = "decide" in who.scopes and token.person.casefold() == who.name.casefold()
    return mine or token.id == who.token


def _shown(token: StoredToken) -> Token:
    return Token(**token.model_dump(exclude={"hash"}))
