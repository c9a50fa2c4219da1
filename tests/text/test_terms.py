"""Texts with known terms."""

from collections import Counter

import pytest

from streamtfidf.records.document import MAX_DISTINCT_TERMS, MAX_TERM_BYTES, Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import refusal

FERRY = '<p>Ferry&nbsp;delayed</p><p>caf&eacute; shut</p><img src="pier.png">'


def counts(text, title="", **settings):
    return Analyzer(Settings(**settings)).analyze([Document("", title, text)]).counts(0)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("किसान मंडी पहुंचे", "किसान मंडी पहुंचे"),
        ("雨 停 了", "雨 停 了"),
        ("iPhone在中国", "iphone 在中 中国"),
        ("İZMİR İzmir izmir I\u0307zmir", "izmir izmir izmir izmir"),
        ("バス パス ﾊﾟｽ", "バス パス パス"),
        ("ฝนตก", "ฝนต นตก"),
        ("한국 뉴스", "한국 뉴스"),
        ("Straße ＡＢＣ ﬁle", "strasse abc file"),
        ("co\u00adop\u200berate \ufeffnow ❤️", "cooperate now"),
        ("cut \ud83d off\x00here", "cut off here"),
        ("1.5 155,221 v3.6.0 end.Next 7. 8 a.1", "1.5 155,221 v3.6.0 end next 7 8 a 1"),
        ("see https://a.example/x?y=1&z=2, or WWW.b.example/é now", "see or now"),
        ("[log|http://a.example/1] then", "log then"),
        ("详见https://a.example/1获取", "详见 获取"),
        ("http: the www. prefix", "http the www prefix"),
        (FERRY, "ferry delayed café shut"),
        ("ACME <ACM> sets payout", "acme acm sets payout"),
        ("List<String> is null if a < b", "list string is null if a b"),
        ("Map<Object> x; if a <b then c", "map object x if a b then c"),
        ("mail <time@a.example>", "mail time a example"),
        ("<B>H</B>ello<br/>there<!-- not this -->", "hello there"),
        ('<a title="a > b" href=x>link</a><style>p {}</style><script>no()</script>', "link"),
        ("the <script> tag is broken", "the tag is broken"),
        ("AT&T R&D &notice; &#67;af&#xE9; it&#146;s &lt;p&gt;", "at t r d notice café it s p"),
        ("it&amp;#39;s &amp;quot;caf&amp;amp;eacute;&amp;quot; R&amp;amp;D Q&amp;A; &amp;", "it s café r d q a"),
        ("&lt;p class=&quot;lead&quot;&gt;Ferry &amp;amp; &lt;b&gt;b&lt;/b&gt;us&lt;/p&gt;", "ferry bus"),
        ("&amp;lt;p&amp;gt;Ferry&amp;nbsp;late&amp;lt;/p&amp;gt;", "ferry late"),
        ("<p>Write &lt;em&gt;so&lt;/em&gt;</p>", "write em so em"),
        ("\x1b[1;32mFerry\x1b[0m late \x1b now\x1b[3", "ferry late now 3"),
        ("?!", ""),
    ],
)
def test_terms(text, terms):
    assert counts(text) == Counter(terms.split())


@pytest.mark.parametrize("length", range(FERRY.index("</p><img"), len(FERRY)))
def test_markup_cut_off_inside_a_tag(length):
    assert list(counts(FERRY[:length])) == ["ferry", "delayed", "café", "shut"]


def test_chinese_near_copies_share_bigrams():
    assert len(counts("港口因台风关闭").keys() & counts("港口因台风暂时关闭").keys()) == 5


def test_a_title_counts_as_often_as_its_weight():
    assert counts("fog lifts", "Fog") == {"fog": 4, "lifts": 1}
    assert counts("fog lifts", "Mist", title_weight=0) == {"fog": 1, "lifts": 1}


def test_urls_can_be_kept():
    assert list(counts("https://a.example/b", keep_urls=True)) == ["https", "a", "example", "b"]


def test_stop_words_go_before_stems_and_ngrams_stay_in_their_field():
    found = counts("The ferries are running", "Storms", stop_words="english", stem="english", ngrams=2, title_weight=1)
    assert list(found) == ["storm", "ferri", "run", "ferri run"]


def test_stop_words_from_a_file_are_folded(tmp_path):
    (tmp_path / "words").write_bytes("\ufeffÜber\r\nUND\r\n".encode())
    assert list(counts("über und unter", stop_words=f"@{tmp_path / 'words'}")) == ["unter"]


def test_ignored_patterns_are_removed():
    text = "Printer jams\nSent from my phone\n--\nACME Ltd"
    assert list(counts(text, ignore_pattern=["^Sent from .*", r"(?s)^--$.*"])) == ["printer", "jams"]


def test_ngrams_outgrow_the_first_table():
    assert len(counts(" ".join(f"w{i}" for i in range(20_000)), ngrams=3)) == 3 * 20_000 - 3


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (lambda: "x" * (MAX_TERM_BYTES + 1), "term is longer"),
        (lambda: " ".join(f"w{i}" for i in range(10 * MAX_DISTINCT_TERMS)), "distinct terms"),
    ],
)
def test_a_text_past_a_limit_is_refused_by_name(text, named):
    batch = Analyzer(Settings()).analyze([Document("", "", text()), Document("", "", "x" * MAX_TERM_BYTES)])
    assert named in str(refusal(batch.rows["fault"][0]))
    assert batch.rows["fault"].tolist()[0] != batch.rows["fault"].tolist()[1] == 0


@pytest.mark.parametrize("piece", ["<!--", "<script>", '<a b="', "&#1", "\u0301\u0323", "\ufdfa", "www.a ", "㌖"])
def test_a_flood_of_one_awkward_piece_gives_few_terms(piece):
    """Quadratic work on these would take hours."""
    assert len(counts("a " + piece * 500_000)) < 10
