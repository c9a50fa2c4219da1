"""Where settings come from, what a wrong one says, and that secrets stay hidden."""

import os
import tomllib

import pytest

from streamtfidf.cli.commands import COMMANDS
from streamtfidf.cli.entry import build_parser
from streamtfidf.cli.sources import resolve
from streamtfidf.errors import SettingError
from streamtfidf.settings import Settings, flag
from tests.cli.driving import call

SECRET = "opensesame"


@pytest.fixture
def resolved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def resolved(*flags, toml="", **variables):
        (tmp_path / "s.toml").write_text(toml)
        environment = {f"STREAMTFIDF_{name.upper()}": value for name, value in variables.items()}
        arguments = build_parser().parse_args(["config", *flags])
        return resolve(arguments, COMMANDS["config"].groups, {"STREAMTFIDF_CONFIG": "s.toml", **environment})

    return resolved


def test_flag_beats_environment_beats_file(resolved):
    toml = "window = 1\nrelated = 1\ntitle-weight = 1\nkeep_urls = true\nkeep = ['a']"
    found = resolved("--window=3", "--no-keep-urls", "--keep=b,c", "--keep=d", toml=toml, window="2", related="2")
    assert (found.window, found.related, found.title_weight, found.max_matches) == (3, 2, 1, 5)
    assert (found.keep_urls, found.keep) == (False, ("b", "c", "d"))


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        (["--sklearn"], {"weighting": "log2"}, ("sklearn", "sklearn", 1)),
        (["--sklearn", "--weighting=log2"], {}, ("sklearn", "log2", 1)),
        (["--title-weight=2"], {"sklearn": "1"}, ("sklearn", "sklearn", 2)),
        (["--no-sklearn"], {"sklearn": "1"}, ("unicode", "sublinear", 3)),
        (["--no-sklearn"], {"sklearn": "1", "toml": "weighting = 'log2'"}, ("unicode", "log2", 3)),
    ],
)
def test_sklearn_stands_for_three_settings_at_its_own_level(resolved, flags, variables, expected):
    found = resolved(*flags, **variables)
    assert (found.tokenizer, found.weighting, found.title_weight) == expected


def test_a_secret_comes_from_a_file_at_every_level(resolved, tmp_path):
    (tmp_path / "secret").write_bytes(b" two words\r\n")
    assert resolved("--token-file=secret", token="weaker").token == " two words"
    assert resolved(token_file="secret").token == " two words"
    assert resolved(toml="token_file = 'secret'").token == " two words"
    assert resolved("--token=stronger", token_file="secret").token == "stronger"


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        (["--threshold=80"], {}, "--threshold must be a number above 0 and at most 1 (got '80')"),
        ([], {"window": "many"}, "STREAMTFIDF_WINDOW must be a whole number"),
        ([], {"toml": "max_age = '48'"}, "max_age in s.toml must be a duration"),
        ([], {"toml": "treshold = 0.5"}, "s.toml: unknown setting 'treshold'; did you mean 'threshold'?"),
        ([], {"toml": "[corpus]\nwindow = 5"}, "s.toml: [corpus] is a table, but settings go at the top level"),
        ([], {"toml": "window ="}, "s.toml is not valid TOML"),
        ([], {"token_file": "absent"}, "STREAMTFIDF_TOKEN_FILE: cannot read absent"),
        (["--config=absent"], {}, "--config: cannot read absent"),
        (["--ignore-pattern=("], {}, "--ignore-pattern must be a regular expression"),
        (["--ignore-pattern=a{99999999999}"], {}, "--ignore-pattern must be a regular expression"),
        (["--bootstrap-server=[::1],broker:90922"], {}, "--bootstrap-server must have ports from 1 to 65535"),
        (["--stop-words=german"], {}, "--stop-words has only the list `english` built in"),
        (["--stop-words=s.toml"], {}, "--stop-words takes a file as @s.toml"),
        (["--keep=seq"], {}, "--keep cannot name `seq`"),
        (["--output-topic=documents"], {}, "--input-topic must differ"),
        (["--dlq-topic=tfidf"], {}, "--dlq-topic must differ"),
    ],
)
def test_an_error_names_the_setting_as_it_was_given(resolved, flags, variables, message):
    with pytest.raises(SettingError) as raised:
        resolved(*flags, **variables)
    assert message in str(raised.value)


def test_a_misspelt_variable_gets_a_warning_and_a_foreign_one_none(resolved, caplog):
    resolved(treshold="0.5", service_host="10.0.0.1")
    assert caplog.messages == ["STREAMTFIDF_TRESHOLD is not a setting; did you mean STREAMTFIDF_THRESHOLD?"]


def test_stop_words_add_up(resolved, tmp_path):
    (tmp_path / "words").write_text("@desk\nregards")
    found = resolved("--stop-words=english,reuter", "--stop-words=@words").stop_words
    assert set(found) == {*Settings(stop_words="english").stop_words, "reuter", "@desk", "regards"}


def test_config_prints_a_file_that_gives_the_same_settings(resolved):
    flags = ["--match-within=1h30m", "--ignore-pattern", r'"\d{1,3}é', "--stop-words=english", "--sklearn"]
    printed = call("config", *flags).out
    assert tomllib.loads(printed).keys() == Settings.options().keys()
    assert tomllib.loads(printed)["match_within"] == 5400
    assert resolved(toml=printed) == resolved(*flags)


def test_config_reads_the_environment_and_refuses_an_unknown_feed(monkeypatch):
    monkeypatch.setitem(os.environ, "STREAMTFIDF_FEED", "nope")
    ran = call("config")
    assert (ran.status, ran.out) == (2, "") and "--feed" in ran.err


def test_config_and_repr_mask_every_secret():
    secrets = dict.fromkeys(("redis_password", "sasl_password", "ssl_password", "token"), SECRET)
    secrets |= {"redis_url": f"redis://me:a/{SECRET}@b@cache:1/2", "kafka_option": f"key={SECRET}"}
    secrets |= {"schema_registry_url": f"https://registry?key={SECRET}"}
    ran = call("config", *(f"{flag(name)}={value}" for name, value in secrets.items()))
    assert tomllib.loads(ran.out)["redis_url"] == "redis://cache:1/2"
    assert SECRET not in ran.out + ran.err + repr(Settings.of(secrets))


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["config", "--redis-url", f"me:{SECRET}@cache"], "--redis-url"),
        (["config", "--bootstrap-server", f"me:{SECRET}@broker:1"], "--bootstrap-server"),
        (["config", "--kafka-option", SECRET], "--kafka-option"),
        (["config", "--sasl-pasword", SECRET], "--sasl-pasword"),
        (["config", f"--sasl-pasword={SECRET}"], "--sasl-pasword"),
        (["--redis-password", SECRET, "config"], "the command comes first"),
    ],
)
def test_a_mistake_does_not_echo_a_secret(words, named):
    ran = call(*words)
    assert ran.status == 2 and named in ran.err and SECRET not in ran.err
