"""Masking what other programs wrote, such as errors and logs, which can quote any row or secret.

Only what is known to be safe stays: the vocabulary of error messages, the project's identifiers,
and numbers in the places where messages count or locate something. All else becomes its shape.
"""

import re
from collections.abc import Set

from trueup.core.words import word_list

Known = Set[str]  # identifiers of the project and its settings, from `words_in`

_WORD = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|[^_]")
# Echoed SQL can hold literals taken from a table, and a list of overloads is only noise.
_ECHO = re.compile(
    r"^[ \t]*LINE \d+:.*\n?|^[ \t]*\^+[ \t]*$\n?|^[ \t]*Candidate functions:\n(?:[ \t]*\t.*\n?)*",
    re.MULTILINE,
)
# A weak password is a common word, and a shape would tell its length.
_CREDENTIAL = re.compile(
    r"""(?i)((?:password|passwd|pwd|secret|token|api[_-]?key|access[_-]?key|signature)\w{0,20}"""
    r"""["']?\s{0,3}[=:]\s{0,3}["']?|\b(?:bearer|basic) |://[^:/@\s]{1,200}:(?=[^\s@]{1,200}@))"""
    r"""[^\s&@,;'"]+"""
)
# Where messages put a value. There, a common word is no safer than any other.
_VALUE = re.compile(
    r"""(?<![\w.+-])[\w.+-]{1,100}@[\w.-]+|(?<=\)=\().*?(?=\)(?: |\.?$))"""
    r"""|(?:(?<=row contains )|(?<=Original Line:)|(?<=Row Values:)).*"""
    r"""|(?<!\w)(?P<quote>['"])(?!\s)[^\s'"]{1,200}(?: [^\s'"]{1,200}){0,2}(?P=quote)"""
    r"""(?!\w|(?<="): ?["\[{\d])""",  # not a key of JSON
    re.MULTILINE,
)
_IDENTIFIER = r"(?![\w.]*\d{5})[^\W\d][\w.$]{0,200}"
_QUOTED_NAME = rf"""(?:['"`]{_IDENTIFIER}['"`](?:\.|, )?)+"""
_COUNTED = (
    "rows?|records?|results?|errors?|warnings?|columns?|fields?|files?|tasks?|models?|tests?"
    "|attempts?|retries|tries|times|bytes|[kmgt]i?b|ms|s|seconds?|minutes?|hours?|arguments?"
    "|sources?|macros?|threads?|seeds?|snapshots?|(?:incremental|view|table) models?|data tests?"
    "|exposures?|groups?"
)
_SAFE = re.compile(
    "|".join(
        (
            # The names of database objects and of code, where a message says that they are names.
            r"(?i:\b(?:column|table|relation|view|schema|database|catalog|function|constraint|index"
            r"|(?:node|source|module) named|attribute|object|identifier|bindings:|did you mean"
            rf"|with name|not provided:) )\[?{_QUOTED_NAME}|\bfollowing\? \[{_QUOTED_NAME}",
            rf"\bUnrecognized name: {_IDENTIFIER}|\bat \[\d{{1,5}}:\d{{1,5}}\]",
            r"(?<=argument types )'[\w+*/<>=|~-]{1,60}\([A-Z_\d(), \[\]]{0,200}\)'|'dict object'",
            r"\b(?:with name|Function|Table|Dataset) [\w.:-]{1,300}"
            r"(?= does not exist| (?:was )?not found)",
            rf"'{_IDENTIFIER}' is undefined|\bselection criterion '[\w.:,?+*/-]{{1,500}}'",
            r"""'\w{1,40}' object\b|\bFile "[\w./<> -]{1,300}\.py"(?=, line )""",
            r"\b(?:[a-z][a-z0-9]{0,30}\.){0,10}(?:[A-Z][A-Za-z]{0,80})(?:Error|Exception)\b",
            r"""(?<=specifier )"(?:%-?[A-Za-z]|[-/:. T])+\"""",
            # Positions, codes and counts.
            r"(?i:\b(?:line|position|column|errno|port|pid|signal|attempt|http|sqlstate"
            r"|(?:exit|return|error|status|response|with|result)[ _]?(?:code|status)|status)"
            r"[ :=]{1,2}-?\d{1,7}(?::\d{1,4})?)(?![\w@]|[ .-]\d)",
            rf"(?i:(?<![\w.,-])(?<!\d )\d{{1,9}}(?:\.\d{{1,3}})? ?(?:{_COUNTED})\b)",
            r"(?<![\w.-])\d{1,4} of \d{1,4}\b"
            r"|\b(?:PASS|WARN|ERROR|SKIP|NO-OP|REUSED|TOTAL)=\d{1,5}\b",
            r"\b(?:FAIL|WARN|SELECT|INSERT 0) \d{1,9}(?= in |\]|$)|[!<>]=? ?[01]\b(?![.,]\d)",
            r"\b\d{6} \([0-9A-Z]{5}\)(?=: )|\btimeout of \d{1,6}(?:\.\d)?\b",
            r"(?:(?<=with dbt=)|adapter: [a-z]{1,20}=)\d{1,2}\.\d{1,2}\.\d{1,2}\b",
            r"(?<![\w.-])[45]\d\d(?=:? (?:Bad|Unauth|Forbid|Not|Conf|Too|Int|Serv|Gate|Client))",
            r"(?i:\b(?:decimal|numeric|number|n?varchar|char|varying|timestamp))"
            r"\(\d{1,8}(?:, ?\d{1,2})?\)",
            # A log's own times, and the day of a run or a partition.
            r"(?m:^\[?(?:20\d\d-\d\d-\d\d[ T,]{1,2})?\d\d:\d\d:\d\d(?:[.,]\d{1,6})?"
            r"(?:Z|[+-]\d\d:?\d\d)?)",
            r"(?:/|\b(?:scheduled|manual|backfill)__|\b(?:ds|dt|date|day)=|\b(?:for|on|since|of) )"
            r"20[2-9]\d-[01]\d-[0-3]\d"
            r"(?:T\d\d:\d\d:\d\d(?:Z|\+00:00)?)?(?!\d)",
        )
    )
)


def shape(value: str) -> str:
    """`LN00421337` becomes `AA99999999`. Punctuation and spaces stay, as they mark a format."""
    return "".join(
        "9" if char.isnumeric() else "A" if char.isupper() else "a" if char.isalpha() else char
        for char in value
    )


def words_in(text: str, numbers: bool = False) -> frozenset[str]:
    """What may be shown because it is in `text`, which is the user's own code or settings."""
    words = set(_WORD.findall(text.lower()))
    return frozenset(word for word in words if numbers or not word[0].isdigit())


def safe_text(text: str, known: Known = frozenset(), limit: int = 20_000) -> str:
    """The start of `text`, fit to be stored and shown."""
    text = _CREDENTIAL.sub(r"\1*****", _ECHO.sub("", text[: limit + 1000]))
    text = "".join(char for char in text.expandtabs(1) if char.isprintable() or char == "\n")
    safe, values = (_places(pattern, text) for pattern in (_SAFE, _VALUE))
    words = list(_WORD.finditer(text))
    masked = [
        not (
            None not in safe[word.start() : word.end()]
            or (word[0].lower() in known and word[0].lower() not in word_list("given_names"))
            or (values[word.start()] is None and _is_common(word[0]))
        )
        for word in words
    ]
    # A value goes whole, and so does a name of which one part is a common word: Grant Okafor.
    spoilt = {values[word.start()] for word, hit in zip(words, masked, strict=True) if hit} - {None}
    pairs = [(at, at + 1) for at in range(len(words) - 1)]
    for one, other in (*pairs, *((b, a) for a, b in reversed(pairs))):
        first, second = words[min(one, other)], words[max(one, other)]
        touching = text[first.end() : second.start()] == " "
        if masked[one] and touching and first[0].istitle() and second[0].istitle():
            masked[other] = safe[words[other].start()] is None
    hidden = {
        word.start()
        for word, hit in zip(words, masked, strict=True)
        if hit or (values[word.start()] in spoilt and safe[word.start()] is None)
    }
    text = _WORD.sub(lambda word: shape(word[0]) if word.start() in hidden else word[0], text)
    return text[:limit].strip()


def _places(pattern: re.Pattern[str], text: str) -> list[int | None]:
    """For each character, the start of the match that it is in."""
    places: list[int | None] = [None] * len(text)
    for found in pattern.finditer(text):
        places[found.start() : found.end()] = [found.start()] * len(found[0])
    return places


def _is_common(word: str) -> bool:
    """Also a word that is put together from common ones, as in TABLE_NOT_FOUND or ReadTimeout."""
    common = word_list("error_words")
    if word.lower() in common or word in ("s", "t"):  # as in "can't"
        return True
    # Only in lower case, since Banks and Manning are people.
    stem = re.sub(r"(?:s|e[sd]|ing|ly)$", "", word)
    if word.islower() and len(stem) > 2 and (stem in common or f"{stem}e" in common):
        return True
    return all(part.lower() in common for part in _PART.findall(word))
