"""Find tasks' text inside other text. Every check for leaks and every redaction uses this.

Case, line wrapping and Unicode form never matter. The options say what else does.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese, which put no spaces between words.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
SYLLABLES = UNSPACED + "\uac00-\ud7ff"  # each is a word here. Korean joins particles to its words
LETTERS = rf"[^\W{SYLLABLES}]+(?:[\u0300-\u036f][^\W{SYLLABLES}]*)*"  # folding can add accents
WORD = re.compile(rf"{LETTERS}|(?=\w)[{SYLLABLES}]")
WORD_OR_OPERATOR = re.compile(rf"{WORD.pattern}|[-+*/^%<=>\u00d7\u00f7\u2212]")
WORD_OR_MARK = re.compile(rf"{LETTERS}|\S")
ESCAPE = re.compile(r"\\[nrt]", re.IGNORECASE)  # a line break or tab as JSON writes it
ANCHOR = 4  # words of each text that are indexed
SERIAL = re.compile(
    r"[a-z][-_/.:#]+\d|\d[-_/][a-z]|\d{6}|^[a-z]{1,2}\d{3}|^(task|ticket|case|row|val|train)[-_\d]"
    r"|^(?=.*\d)[\da-f-]{8,}$|\w+[-_]\w+[-_]\w+"
)
Words = tuple[str, ...]


class Match(NamedTuple):
    """Where one of the matcher's texts was found."""

    text: str
    start: int
    end: int


class TextMatcher:
    """Finds any of `texts` as whole words, ignoring punctuation.

    min_words: shorter texts are ignored, as they could be any phrase.
    run: this many consecutive words of a longer text are a match too.
    known: with `run`, phrases that these texts have too are no match.
    exact: punctuation, and where the spaces are, must be the same.
    operators: the signs of arithmetic are words, so "12 + 7" is not "12 * 7".
    inside_words: a match may begin and end within a word.
    """

    def __init__(
        self,
        texts: Iterable[str],
        *,
        min_words: int = 1,
        run: int | None = None,
        known: Iterable[str] = (),
        exact: bool = False,
        inside_words: bool = False,
        operators: bool = False,
    ) -> None:
        self._pattern = WORD_OR_MARK if exact else WORD_OR_OPERATOR if operators else WORD
        self._exact = exact
        self._run, self._known, self._inside = run, list(known), inside_words
        every = ((text, self._words(_normal(text))) for text in dict.fromkeys(texts))
        self._texts = {text: words for text, words in every if len(words) >= min_words}
        self._index = {} if run or inside_words else _index(self._texts)
        self._lengths = set(map(len, self._index))

    def find(self, text: str) -> list[Match]:
        """Every match, in order. Offsets are into the text's NFKC form."""
        return self._find(_normal(text))

    def mask(self, text: str, replacement: str) -> str:
        """The rest stays as written, unless only its NFKC form shows a match."""
        text = _replaced(text, self._find(text), replacement)
        if (normal := _normal(text)) != text and (found := self._find(normal)):
            return _replaced(normal, found, replacement)
        return text

    def _words(self, text: str) -> Words:
        return tuple(map(str.casefold, self._pattern.findall(ESCAPE.sub("  ", text))))

    def _find(self, text: str) -> list[Match]:
        words = self._words(text) if self._texts else ()
        if not (found := list(self._runs(words) if self._run else self._whole_matches(words))):
            return []
        spans = [word.span() for word in self._pattern.finditer(ESCAPE.sub("  ", text))]
        matches = (Match(source, spans[a][0], spans[b - 1][1]) for source, a, b in found)
        if self._exact:
            matches = (m for m in matches if _spaced(m.text) in _spaced(text[m.start : m.end]))
        return sorted(matches, key=lambda match: (match.start, -match.end))

    def _whole_matches(self, words: Words) -> Iterator[tuple[str, int, int]]:
        """Each text that is there, with the range of its words."""
        anchors = (a for size in self._lengths for a in self._index.keys() & _ngrams(words, size))
        candidates = self._texts if self._inside else [t for a in anchors for t in self._index[a]]
        joined, edge = f" {' '.join(words)} " if candidates else "", "" if self._inside else " "
        for text in candidates:
            phrase, at, spaces = edge + " ".join(self._texts[text]) + edge, -1, 0
            while (found := joined.find(phrase, at + 1)) >= 0:
                spaces, at = spaces + joined.count(" ", at + 1, found + 1), found
                yield text, spaces - 1, spaces - 1 + len(self._texts[text])

    def _runs(self, words: Words) -> Iterator[tuple[str, int, int]]:
        """The searched text is indexed instead, as the runs of all tasks would be too many."""
        sizes = {text: min(self._run or 0, len(own)) for text, own in self._texts.items()}
        places: dict[Words, list[int]] = defaultdict(list)
        for size in set(sizes.values()):
            for at, phrase in enumerate(_ngrams(words, size)):
                places[phrase].append(at)
        found = {t: places.keys() & _ngrams(own, sizes[t]) for t, own in self._texts.items()}
        secret = set().union(*found.values())
        for known in (self._words(_normal(text)) for text in self._known if secret):
            for size in set(map(len, secret)):
                secret.difference_update(_ngrams(known, size))
        for text, phrases in found.items():
            yield from ((text, at, at + len(p)) for p in phrases & secret for at in places[p])


def distinctive_id(name: str) -> bool:
    """Whether an id is not a word that a prompt might use anyway, such as base64 or word_count."""
    return len(name) >= 4 and name not in ("utf-8", "utf-16") and bool(SERIAL.search(name))


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _spaced(text: str) -> str:
    return " ".join(ESCAPE.sub(" ", _normal(text)).casefold().split())


def _ngrams(words: Words, size: int) -> Iterator[Words]:
    return zip(*(words[at:] for at in range(size)), strict=False)


def _index(texts: dict[str, Words]) -> dict[Words, list[str]]:
    """Each text under a run of its words that few others share, as tasks often share a template."""
    choices = {}
    for text, words in texts.items():
        last = max(0, len(words) - ANCHOR)
        choices[text] = [words[at : at + ANCHOR] for at in (0, last // 2, last)]
    shared = Counter(anchor for anchors in choices.values() for anchor in anchors)
    index = defaultdict(list)
    for text, anchors in choices.items():
        index[min(anchors, key=shared.__getitem__)].append(text)
    return index


def _replaced(text: str, matches: list[Match], replacement: str) -> str:
    parts, done = [], 0
    for _, start, end in matches:
        if start >= done:
            parts += [text[done:start], replacement]
        done = max(done, end)
    return "".join(parts) + text[done:]
