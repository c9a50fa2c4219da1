"""Seeded streams of invented words, with the statistics that decide the cost of TF-IDF search."""

from collections import deque
from functools import cache
from itertools import cycle

import numpy as np

COMMON_WORDS, ALL_WORDS, TOPIC_WORDS, TOPICS = 20_000, 2_000_000, 120, 5_000
RARE_SHARE, TOPICAL_SHARE, COPY_SHARE = 0.04, 0.3, 0.06
BLOCK = 1000
LATIN = tuple(consonant + vowel for vowel in "aeiou" for consonant in "bcdfgjlmnprstvz")
# Each script's syllables, and what stands between its words.
SCRIPTS = {
    "eng": (LATIN, " "),
    "zho": (tuple(map(chr, range(0x4E00, 0x4E00 + 2500))), ""),
    "tha": (tuple(consonant + vowel for vowel in "าิีุู" for consonant in "กขคงจชดตทนบปมรส"), ""),
    "hin": (tuple(consonant + vowel for vowel in "ािीुे" for consonant in "कखगचजतदनपबमरलवस"), " "),
}


def _speller(syllables):
    """A function from rank to word. Frequent words are short."""

    @cache
    def spell(rank):
        rest, last = divmod(rank, len(syllables))
        return (spell(rest - 1) if rest else "") + syllables[last]

    return spell


def _zipf(rng, low, high, size):
    """Whole numbers from `low` to below `high`, with odds of about 1/n."""
    return (low * (high / low) ** rng.random(size)).astype(int)


def _originals(rng, median_words):
    """Word ranks: the language at large, a thin tail of rare words, and the repeated words of one topic."""
    while True:
        sizes = rng.lognormal(np.log(median_words), 0.65, BLOCK).clip(4, 3000).astype(int)
        total = sizes.sum()
        words, kind = _zipf(rng, 2, COMMON_WORDS, total) - 2, rng.random(total)
        rare, topical = kind < RARE_SHARE, kind > 1 - TOPICAL_SHARE
        words[rare] = _zipf(rng, COMMON_WORDS, ALL_WORDS, rare.sum())
        topics = np.repeat(_zipf(rng, 5, TOPICS, BLOCK), sizes)[topical]
        words[topical] = 200 + (topics * 7919 + _zipf(rng, 2, TOPIC_WORDS, len(topics))) ** 2 % 30_011
        yield from np.split(words, sizes.cumsum()[:-1])


def _articles(name, median_words, seed, script="eng"):
    """Some are edited copies of a recent one, and share its `group`."""
    rng, recent = np.random.default_rng([seed, 1]), deque(maxlen=10_000)
    syllables, space = SCRIPTS[script]
    spell = _speller(syllables)
    for number, words in enumerate(_originals(rng, median_words)):
        group = number
        if recent and rng.random() < COPY_SHARE:
            group, source = recent[-_zipf(rng, 1, len(recent) + 1, 1)[0]]
            words = np.where(rng.random(len(source)) < rng.random() ** 2 / 3, np.resize(words, len(source)), source)
        recent.append((group, words))
        yield {"id": f"{name}/{number}", "text": space.join(map(spell, words.tolist())), "group": group}


def _flooded(name, words, seed, ending):
    """Tickets, of which every second is the same text with its own ending."""
    rng = np.random.default_rng([seed, 2])
    fixed = " ".join(map(_speller(LATIN), rng.integers(5000, size=words).tolist()))
    for number, ticket in enumerate(_articles(name, 50, seed)):
        yield ticket
        yield {"id": f"{name}/flood-{number}", "text": f"{fixed} {ending(rng, number)}"}


def _churn(seed=1):
    """Every record has words never seen before, and one in five edits a recent document."""
    rng = np.random.default_rng([seed, 3])
    for number, ticket in enumerate(_articles("churn", 30, seed)):
        newest = number - (number + 1) // 5
        id = max(newest - int(rng.integers(1000)), 0) if number % 5 == 4 else newest
        yield {"id": f"churn/{id}", "text": f"{ticket['text']} order{number} trace{number}"}


STREAMS = {
    "news": lambda seed=1: _articles("news", 110, seed),
    "short": lambda seed=1: _articles("short", 12, seed),
    "storm": lambda seed=1: _flooded("storm", 250, seed, lambda rng, _: f"node{rng.integers(40)} e{rng.integers(200)}"),
    "template": lambda seed=1: _flooded("template", 100, seed, lambda _, number: f"case{number}"),
    "forms": lambda seed=1: _flooded("forms", 100, seed, lambda rng, _: f"node{rng.integers(5000)}"),
    "churn": _churn,
    "multilingual": lambda seed=1: map(next, cycle([_articles(script, 350, seed, script) for script in SCRIPTS])),
}


def as_html(text):
    """The same words as a feed would mark them up, with a link and an entity in every paragraph."""
    words = text.split()
    paragraphs = (
        f'<p class="body"><a href="https://example.org/topic?id={at}&amp;from=feed">{words[at]}</a>&nbsp;'
        f"{' '.join(words[at + 1 : at + 30])}</p>"
        for at in range(0, len(words), 30)
    )
    return f"<div>{''.join(paragraphs)}</div>"
