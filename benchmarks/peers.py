"""The peers, each set up as well as we know how.

The MinHash functions yield, for each text, its highest estimated Jaccard similarity with an earlier text that LSH
proposes. Without `verify` they yield only whether LSH proposes any, which is the fastest way to use them.
"""

import re

from datasketch import MinHash, MinHashLSH
from gaoya.minhash import MinHashStringIndex
from rensa import RMinHash, RMinHashLSH
from river.feature_extraction import TFIDF
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from streamtfidf.settings import Settings

HASHES, BANDS = 128, 16
_words = re.compile(r"\w+").findall


def re_tokens(text):
    return _words(text.lower())


def split_tokens(text):
    return text.lower().split()


def _stream(index, sketches, verify):
    seen = []
    for number, sketch in enumerate(sketches):
        found = index.query(sketch)
        yield max((sketch.jaccard(seen[other]) for other in found), default=0.0) if verify else bool(found)
        index.insert(number, sketch)
        if verify:
            seen.append(sketch)


def rensa(texts, tokens=re_tokens, bands=BANDS, verify=False):
    def sketch(text):
        made = RMinHash(HASHES, 1)
        made.update(tokens(text))
        return made

    return _stream(RMinHashLSH(Settings.threshold, HASHES, bands), map(sketch, texts), verify)


def datasketch(texts, bands=BANDS, verify=False):
    # `generator` shares one set of permutations between sketches, and hashes each text's tokens in one batch.
    sketches = MinHash.generator(([word.encode() for word in set(re_tokens(text))] for text in texts), num_perm=HASHES)
    return _stream(MinHashLSH(num_perm=HASHES, params=(bands, HASHES // bands)), sketches, verify)


def gaoya(texts, bands=BANDS, verify=False):
    """It tokenises in Rust, and always checks what LSH proposes."""
    index = MinHashStringIndex(32, 0.1 if verify else Settings.threshold, bands, HASHES // bands, lowercase=True)
    for number, text in enumerate(texts):
        found = index.query(text, return_similarity=verify)
        yield max((similarity for _, similarity in found), default=0.0) if verify else bool(found)
        index.insert_document(number, text)


def river(texts):
    model = TFIDF()
    for text in texts:
        model.learn_one(text)
        yield model.transform_one(text)


def scikit_learn(texts):
    return TfidfVectorizer().fit_transform(texts)


def sparse_dot_topn(texts):
    """In blocks, each against the documents up to its own end, which nearly halves the work of all pairs."""
    matrix, block = scikit_learn(texts).astype("float32"), 2000
    return [
        sp_matmul_topn(matrix[at : at + block], matrix[: at + block].T, Settings.max_matches + 1, Settings.threshold)
        for at in range(0, len(texts), block)
    ]
