"""The searches for the best k documents, which have no threshold.

`search` finds the most similar ones exactly. `related` orders a few dozen `candidates` from the `recent` index by their
`score`. `completion` finishes a word that someone is typing.
"""
