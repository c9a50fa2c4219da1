"""The compiled tokenizers against plain ones. FUZZ_SEEDS sets how long the random ones run."""

import os
import random
import unicodedata
from collections import Counter

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from tests.text import plain

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", 3)))
EVERYTHING = list(map(chr, range(0x110000)))
ASSIGNED = [c for c in EVERYTHING if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
TOKENIZERS = {"unicode": plain.tokens, "sklearn": TfidfVectorizer().build_analyzer()}
POOLS = [
    ASSIGNED,
    "aeiIosSΣς  ..,,0159_",
    [c for c in ASSIGNED if unicodedata.combining(c)],
    [c for c in ASSIGNED if unicodedata.decomposition(c)],
    "\u0301\u0307\u0308\u0323\u0327\u0345\u093c\u09be\u09c7\u3099\uff9e\u200d\u00ad\ufe0f\ud800\x00",
    "\u1100\u1112\u1161\u1175\u11a8\u11c2가각ㄱㅏ",
    "港口バハｶ々กาำ้๑ລាမ१",
]
MARKUP = [
    *"<>&/!=\"'#;:- \n\x00é雨aAx19",
    *("<p>", "</p>", "<b", "<img src=", "<script>", "</script>", "<style", "<!--", "-->", "<![CDATA[", "<?xml"),
    *(
        "&amp;",
        "amp;",
        "&lt;/",
        "&nGt;",
        "&#x",
        "&#",
        "FDFA;",
        "55296;",
        "99999999999999999999;",
        "http://",
        "www.",
        "1.",
        "\ufdfa",
        "㌖",
    ),
]


def assert_same_counts(tokenizer, texts):
    texts = [text.replace("<", "").replace("&", "").replace("\x1b[", "") for text in texts]
    batch = Analyzer(Settings(tokenizer=tokenizer, keep_urls=True)).analyze([Document("", "", text) for text in texts])
    for row, text in enumerate(texts):
        assert batch.counts(row) == Counter(TOKENIZERS[tokenizer](text)), ascii(text)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_every_code_point(tokenizer):
    texts = [f"a{' a'.join(EVERYTHING[start : start + 256])}" for start in range(0, len(EVERYTHING), 256)]
    texts += [" ".join(c + c for c in ASSIGNED[start : start + 256]) for start in range(0, len(ASSIGNED), 256)]
    assert_same_counts(tokenizer, texts)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("seed", SEEDS)
def test_random_mixtures(tokenizer, seed):
    rng, texts = random.Random(seed), []
    for _ in range(2000):
        pools = rng.sample(POOLS, rng.randint(1, 3))
        texts.append("".join(rng.choice(rng.choice(pools)) for _ in range(rng.choice([1, 3, 10, 70]))))
    assert_same_counts(tokenizer, texts)


def test_equivalent_spellings_give_the_same_terms():
    """Held to Python's own NFKC and case folding, and not to the plain tokenizer."""
    changing = [f"x{c}x" for c in ASSIGNED if unicodedata.decomposition(c) or c.casefold() != c or "가" <= c <= "힣"]
    changing = [text for text in changing if not {"<", "&"} & set(unicodedata.normalize("NFKD", text))]
    analyze = Analyzer(Settings()).analyze
    expected = analyze([Document("", "", unicodedata.normalize("NFKC", text).casefold()) for text in changing])
    for form in ("NFC", "NFD"):
        actual = analyze([Document("", "", unicodedata.normalize(form, text)) for text in changing])
        assert [text for row, text in enumerate(changing) if actual.counts(row) != expected.counts(row)] == []


@pytest.mark.parametrize("seed", SEEDS)
def test_broken_markup_gives_clean_terms_whatever_its_neighbours(seed):
    rng = random.Random(seed)
    analyzer = Analyzer(Settings(ngrams=rng.choice([1, 3]), stem=rng.choice(["", "english"])))
    documents = [Document("", "", "".join(rng.choices(MARKUP, k=rng.choice([1, 4, 30])))) for _ in range(1000)]
    together = analyzer.analyze(documents)
    for row, document in enumerate(documents):
        counts = together.counts(row)
        assert counts == analyzer.analyze([document]).counts(0), ascii(document.text)
        assert all(term.isprintable() and term and not {'"', "\\"} & set(term) for term in counts)
