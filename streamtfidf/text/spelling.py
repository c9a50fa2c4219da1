"""Finds the stored terms for words as someone typed them."""

import re
from collections.abc import Callable, Sequence

from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.weighting import Weight

is_plain = re.compile("[a-z0-9]+").fullmatch  # Every tokenizer leaves such a word as it is.


def weights_of_words(
    words: Sequence[str], settings: Settings, look_up: Callable[[Sequence[str]], list[Weight]]
) -> dict[str, Weight]:
    """The weight of each word, from `look_up`, which takes terms as they are stored.

    A word that some document has is taken as typed. Any other goes through the tokenizer. If that makes one term, the
    word keeps its place with that term's weight. If it makes several, they take its place.
    """
    terms = {word: [word] for word in words}
    doubtful = [word for word in words if settings.stem or settings.ignore_pattern or not is_plain(word)]
    if unknown := [word for word, weight in zip(doubtful, look_up(doubtful), strict=True) if not weight.df]:
        from streamtfidf.text.analyzer import Analyzer  # only here, as the compiler is slow to load

        batch = Analyzer(settings).analyze([Document("", "", word) for word in unknown])
        for row, word in enumerate(unknown):
            made = list(batch.counts(row))
            single = [term for term in made if " " not in term]
            phrase = " ".join(single)  # with n-grams, the whole of it may be one term
            terms[word] = [phrase] if phrase in made else single or [word]
    named = {word if len(made) == 1 else term: term for word, made in terms.items() for term in made}
    return dict(zip(named, look_up(list(named.values())), strict=True))
