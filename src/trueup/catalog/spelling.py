"""Corrects a misspelt word of a search, from the words that the catalog holds."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_LETTERS = re.compile(r"[^\W\d_]{3,}")
_BETWEEN = re.compile(r"[\W_]+")
_ALIKE = 0.75  # two letters swapped in a word of four


class Speller:
    def __init__(self, texts: Iterable[str], names: Iterable[str]) -> None:
        """All in lower case."""
        self._text = "\n".join(texts)
        self._words = set(_LETTERS.findall(self._text))
        self._names = {_BETWEEN.sub("", name): name for name in names}

    def corrected(self, word: str) -> str | None:
        """The word itself if it occurs. None if nothing like it does."""
        if word in self._text:
            return word
        by_parts = _LETTERS.sub(lambda part: _nearest(part[0], self._words) or part[0], word)
        if by_parts in self._text:
            return by_parts
        bare = _BETWEEN.sub("", word)
        name = _nearest(bare, self._names) if _LETTERS.search(bare) else None
        return self._names[name] if name else None


def _nearest(word: str, known: Iterable[str]) -> str | None:
    letters = set(word)
    near = (one for one in known if abs(len(one) - len(word)) <= 2 and len(letters ^ {*one}) <= 3)
    return next(iter(get_close_matches(word, list(near), n=1, cutoff=_ALIKE)), None)
