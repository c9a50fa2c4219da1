from streamtfidf.settings import Settings
from tests.corpus.streams import Pipeline


def test_memory_follows_the_live_corpus_and_not_the_age_of_the_stream():
    pipeline, sizes = Pipeline(Settings(window=1000, vectors="none")), []
    for start in range(0, 60_000, 500):
        pipeline.events([{"id": n, "title": f"t{n}", "text": f"a{n} b{n} c{n % 9}"} for n in range(start, start + 500)])
        store = pipeline.engine.store
        arrays = (
            store.documents,
            store.entries,
            store.terms,
            *store.labels,
            *store.vocabulary[:3],
            *store.names.table[:3],
        )
        sizes.append(sum(array.nbytes for array in arrays))
    assert max(sizes[30:]) <= 1.1 * max(sizes[:30])
    assert (pipeline.engine.documents, pipeline.engine.terms) == (1000, 3009)
