"""Signing and verifying DSSE envelopes with the keys in a folder."""

import json
import os
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import rfc8785
from cryptography.hazmat.primitives import serialization
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import Error as SigningError
from securesystemslib.signer import CryptoSigner, Key, SSlibKey

from trueup.domain.errors import InputError


class SignatureError(Exception):
    """The message completes a sentence that starts with the envelope's name."""


class Keys:
    """Signs with `signing.key`, made on first use. Trusts every `*.pub` beside it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def sign(self, payload_type: str, document: Any) -> str:
        envelope = Envelope(rfc8785.dumps(document), payload_type, {})
        envelope.sign(self._signer)
        return json.dumps(envelope.to_dict())

    def verify(self, payload_type: str, text: str) -> Any:
        """The document in an envelope, parsed from the very bytes that were verified."""
        try:
            envelope = Envelope.from_dict(json.loads(text))
        except (ValueError, KeyError, TypeError, SigningError):
            raise SignatureError("is not a DSSE envelope") from None
        trusted = [key for key in self._trusted() if key.keyid in envelope.signatures]
        if not trusted:
            raise SignatureError(f"is signed by no key that has its .pub file in {self._folder}")
        try:
            envelope.verify(trusted, 1)
        except SigningError:
            raise SignatureError("does not match its signature") from None
        if envelope.payload_type != payload_type:
            raise SignatureError("is another kind of document")
        return json.loads(envelope.payload)

    def _trusted(self) -> list[Key]:
        keys: list[Key] = []
        for path in self._folder.glob("*.pub"):
            try:
                public = serialization.load_pem_public_key(path.read_bytes())
                keys.append(SSlibKey.from_crypto(public))
            except ValueError:
                raise InputError(f"{path} is not a PEM public key. Replace or remove it.") from None
        return keys

    @cached_property
    def _signer(self) -> CryptoSigner:
        path = self._folder / "signing.key"
        if not path.exists():
            self._create(path, CryptoSigner.generate_ed25519().private_bytes)
        try:
            private = serialization.load_pem_private_key(path.read_bytes(), None)
        except (ValueError, TypeError):
            raise InputError(
                f"{path} is not a private key. Restore it, or remove it to have a new one made."
            ) from None
        signer = CryptoSigner(private)
        public = self._folder / f"{signer.public_key.keyid[:16]}.pub"
        if not public.exists():
            form = serialization.PublicFormat.SubjectPublicKeyInfo
            self._create(
                public, private.public_key().public_bytes(serialization.Encoding.PEM, form)
            )
        return signer

    def _create(self, path: Path, content: bytes) -> None:
        """Whole or not at all, with mode 0600. Of two racing processes, the first wins."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder) as draft, suppress(FileExistsError):
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
