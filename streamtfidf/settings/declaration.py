"""Every setting: its default, its parser and its help."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, Self

from streamtfidf.errors import SettingError
from streamtfidf.settings import values as v
from streamtfidf.settings.option import Option, flag, option

Names = tuple[str, ...]
SKLEARN = {"tokenizer": "sklearn", "weighting": "sklearn", "title_weight": 1, "match": "cosine", "rank": "cosine"}
FORMATS = ("auto", "json", "jsonl", "csv", "tsv", "text", "excel", "parquet", "rss", "eml", "mbox")
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER", "AWS_MSK_IAM")


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Settings:
    """Validated on creation. Values may be given as typed on a command line; durations are held in seconds."""

    format: str = option("auto", "input", v.one_of(*FORMATS), "NAME",
        f"{', '.join(FORMATS)}; auto goes by a file's start and name, and is JSON on a topic")
    encoding: str = option("", "input", v.encoding, "NAME",
        "the encoding of text files, where it is not UTF-8, UTF-16 or Windows-1252")
    feed: str = option("", "input", v.text, "NAME", "a preset for a known source, such as debezium, jira or rss")
    id_field: Names = option((), "input", v.names, "PATHS", "dotted path of the id; the first present is used")
    title_field: Names = option((), "input", v.names, "PATHS", "dotted path of the title; several are joined")
    text_field: Names = option((), "input", v.names, "PATHS", "dotted path of the text; several are joined")
    timestamp_field: Names = option((), "input", v.names, "PATHS",
        "dotted path of the creation time; the first present is used")
    date_order: str = option("", "input", v.one_of("", "dmy", "mdy"), "ORDER",
        "dmy or mdy, for dates such as 3/4/2026 whose column does not show it")
    scope: str = option("", "input", v.text, "PATH", "a field, such as a tenant, that must be equal for a match")
    keep: Names = option((), "input", v.kept_fields, "PATHS", "input fields to store and show on events and matches")
    ids: str = option("scoped", "input", v.one_of("scoped", "global"), "KIND",
        "scoped, or global if an id means one document in every scope")
    schema_registry_url: str = option("", "input", v.text, "URL", "where Avro schemas are looked up", secret=True)

    tokenizer: str = option("unicode", "text", v.one_of("unicode", "sklearn"), "NAME", "unicode or sklearn")
    title_weight: int = option(3, "text", v.whole(0, 100), "N", "how many times a word in the title counts")
    keep_urls: bool = option(False, "text", v.switch, "", "count the words in URLs")
    stop_words: Names = option((), "text", v.word_list, "WORDS", "words to leave out: english, a,list or @FILE")
    stem: str = option("", "text", v.language, "LANGUAGE", "a Snowball stemmer, such as english")
    ngrams: int = option(1, "text", v.whole(1, 5), "N", "also count runs of up to N words")
    ignore_pattern: Names = option((), "text", v.patterns, "REGEX", "text to remove first, such as a footer")

    sklearn: bool = option(False, "corpus", v.switch, "",
        "short for --tokenizer sklearn --weighting sklearn --title-weight 1 --match cosine --rank cosine")
    weighting: str = option("sublinear", "corpus", v.one_of("sublinear", "sklearn", "classic", "log2"), "NAME",
        "sublinear, sklearn, classic or log2")
    window: int = option(1_000_000, "corpus", v.whole(0, 50_000_000), "N", "the most live documents; 0 is no limit")
    max_age: float = option(0.0, "corpus", v.duration, "DURATION", "expire documents this long after ingest")
    store_text: str = option("", "corpus", v.one_of("", "all", "none"), "WHICH",
        "all or none; a new corpus stores all texts, and any other goes on as it was")

    match: str = option("copy", "matching", v.one_of("copy", "cosine"), "RULE",
        "copy, which sees through boilerplate and finds teasers, or cosine alone")
    threshold: float = option(0.8, "matching", v.fraction, "COSINE", "how alike two documents must be to match")
    max_matches: int = option(5, "matching", v.whole(1, 100), "N", "how many matches an alert lists")
    match_within: float = option(0.0, "matching", v.duration, "DURATION",
        "the longest time between the timestamps of two documents that match")
    related: int = option(0, "matching", v.whole(0, 100), "K", "list K earlier documents like it on each vector")
    rank: str = option("likely", "matching", v.one_of("likely", "cosine"), "ORDER",
        "likely, which orders related documents by title and age as well, or cosine alone")
    stories: bool = option(False, "matching", v.switch, "", "gather the reports of each event under a lasting id")
    story_threshold: float = option(0.16, "matching", v.fraction, "SCORE", "higher makes stories tighter, lower looser")
    surge: int = option(5, "matching", v.whole(0, 1000), "N",
        "send a surge event when a story gains N documents within --surge-within; 0 is never")
    surge_within: float = option(3600.0, "matching", v.period, "DURATION", "that time, by the documents' timestamps")

    vectors: str = option("terms", "output", v.one_of("terms", "hashed", "none"), "FORM", "terms, hashed or none")
    max_terms: int = option(0, "output", v.whole(0, 1_000_000), "N", "publish only a vector's N heaviest terms")

    corpus: str = option("default", "redis", v.name, "NAME", "names the keys in Redis and the consumer group")
    redis_url: str = option("redis://localhost:6379", "redis", v.redis_url, "URL",
        "redis://, rediss://, redis+sentinel://HOSTS/SERVICE or redis+cluster://", secret=True)
    redis_password: str = option("", "redis", v.text, "SECRET", "used in place of one in the URL", secret=True)

    bootstrap_server: Names = option(("localhost:9092",), "kafka", v.addresses, "HOST:PORT", "Kafka brokers")
    input_topic: str = option("documents", "kafka", v.name, "TOPIC", "where documents arrive")
    output_topic: str = option("tfidf", "kafka", v.name, "TOPIC", "where events go")
    alerts_topic: str = option("", "kafka", v.optional_name, "TOPIC", "send alerts here, not to the output topic")
    dlq_topic: str = option("tfidf-dlq", "kafka", v.name, "TOPIC", "where records that cannot be used go")
    partitions: int = option(1, "kafka", v.whole(1, 10_000), "N", "partitions of a topic that has to be created")
    security_protocol: str = option("PLAINTEXT", "kafka", v.one_of(*PROTOCOLS), "NAME", ", ".join(PROTOCOLS))
    sasl_mechanism: str = option("", "kafka", v.one_of(*MECHANISMS), "NAME", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
    sasl_username: str = option("", "kafka", v.text, "NAME", "the SASL user")
    sasl_password: str = option("", "kafka", v.text, "SECRET", "the SASL password", secret=True)
    ssl_cafile: str = option("", "kafka", v.text, "FILE", "the certificates to trust, as PEM")
    ssl_certfile: str = option("", "kafka", v.text, "FILE", "the client certificate for mutual TLS")
    ssl_keyfile: str = option("", "kafka", v.text, "FILE", "its private key")
    ssl_password: str = option("", "kafka", v.text, "SECRET", "the key's password", secret=True)
    kafka_option: Names = option((), "kafka", v.pairs, "KEY=VALUE", "any other kafka-python setting", secret=True)

    delivery: str = option("exactly-once", "worker", v.one_of("exactly-once", "at-least-once"), "MODE",
        "exactly-once, or at-least-once for brokers without transactions")
    batch_size: int = option(5000, "worker", v.whole(1, 50_000), "N", "the most records in one batch")
    compaction_period: float = option(100.0, "worker", v.period, "DURATION",
        "a removed document leaves Redis within about two of these")
    startup_timeout: float = option(10.0, "worker", v.duration, "DURATION",
        "give up if Kafka or Redis has not answered by then; later outages are waited out")
    liveness_timeout: float = option(180.0, "worker", v.period, "DURATION",
        "/healthz fails when the loop has not turned for this long")
    shrink: bool = option(False, "worker", v.switch, "",
        "let a lower --window or --max-age expire over a tenth of the corpus at start")
    accept_loss: bool = option(False, "worker", v.switch, "",
        "go on although Redis has lost records that the input topic no longer has")
    accept_versions: bool = option(False, "worker", v.switch, "",
        "go on with a corpus that another version of Unicode or of the stemmer counted")
    metrics_port: int = option(0, "worker", v.whole(0, 65535), "PORT",
        "serve /healthz, /readyz and /metrics on this port")
    metrics_host: str = option("127.0.0.1", "worker", v.text, "ADDRESS", "the address for those")

    host: str = option("127.0.0.1", "http", v.text, "ADDRESS", "where to listen; any but loopback needs --token")
    port: int = option(8080, "http", v.whole(0, 65535), "PORT", "the port to listen on")
    token: str = option("", "http", v.text, "SECRET", "the bearer token that requests must carry", secret=True)
    allow_origin: Names = option((), "http", v.origins, "ORIGINS",
        "sites whose pages may call the API, such as https://help.example.com")

    log_format: str = option("text", "logging", v.one_of("text", "json"), "FORMAT", "text or json")
    log_level: str = option("info", "logging", v.one_of("debug", "info", "warning", "error"), "LEVEL",
        "debug, info, warning or error")
    # fmt: on

    def __post_init__(self) -> None:
        for name in self.options():
            object.__setattr__(self, name, self.parsed(name, getattr(self, name), flag(name)))
        if self.input_topic in (self.output_topic, self.alerts_topic, self.dlq_topic):
            raise SettingError("--input-topic must differ from the topics written to, or a worker reads its own output")
        if self.stories and "story" in self.keep:
            raise SettingError("--keep cannot name `story` with --stories, as events have a field of that name")
        if self.dlq_topic in (self.output_topic, self.alerts_topic):
            raise SettingError("--dlq-topic must differ from the topics of events, or subscribers get refused records")

    @classmethod
    def parsed(cls, name: str, value: Any, label: str) -> Any:
        """One setting's value. An error calls the setting `label`."""
        declared = cls.__dataclass_fields__[name].metadata["option"]
        try:
            return declared.parse(value)
        except ValueError as error:
            typed = value[0] if isinstance(value, list) and len(value) == 1 else value
            hidden = declared.secret or (declared.parse is v.addresses and "@" in str(value))
            raise SettingError(f"{label} {error}" + ("" if hidden else f" (got {typed!r})")) from None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From names and values, where None means the default and `sklearn` fills in what is not given."""
        for name in given.keys() - cls.options().keys():
            close = get_close_matches(name, cls.options(), 1)
            raise SettingError(f"unknown setting {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
        chosen = {name: value for name, value in given.items() if value is not None}
        settings = cls(**chosen)
        return cls(**{**SKLEARN, **chosen}) if settings.sklearn else settings

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {field.name: field.metadata["option"] for field in fields(cls)}

    def group(self, *groups: str) -> dict[str, Any]:
        """The values of some groups, secrets included."""
        return {name: getattr(self, name) for name, declared in self.options().items() if declared.group in groups}

    def shown(self, *groups: str) -> dict[str, Any]:
        """The values of some groups, fit for a log."""
        shown = self.group(*groups)
        for name, value in shown.items():
            if value and self.options()[name].secret:
                shown[name] = v.without_password(value) if name.endswith("_url") else "***"
        return shown

    @property
    def consumer_group(self) -> str:
        return f"streamtfidf-{self.corpus}"
