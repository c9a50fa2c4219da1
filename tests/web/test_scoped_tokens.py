"""A scoped token shows nothing of any other scope."""

import json

import pytest

from streamtfidf.cli import main
from streamtfidf.web import survey_routes
from streamtfidf.web.access import scoped_token
from tests.web import desk
from tests.web.serving import Writer, running

SECRET = "a-server-token-of-some-length"
NOW = 1_800_000_000_000
# Each is a choice of parameters. A route is asked with every one that it can take.
QUESTIONS = [
    {},
    {"id": "dose-2"},
    {"id": "dose-1", "other_id": "dose-2"},
    {"id": "dose-1", "text": "night checkout dose gateway"},
    {"text": "night checkout dose gateway", "k": 50},
    {"text": "night checkout dose gateway", "hashed": "true"},
    {"text": "night chec", "prefix": "true"},
    {"q": "the checkout night"},
    {"q": "chec", "prefix": "true"},
    {"q": "acm"},
    {"term": "the"},
    {"term": "checkout"},
    {"id": "pay-1"},
    {"sort": "size"},
    {"sort": "growth"},
    {"span": "30d"},
    {"scope": "globex"},
    {"scope": "acme"},
    {"scope": "nobody"},
]


def walk(service):
    """Every reply of every route in the description."""
    replies, stories = {}, [{"id": story["id"]} for story in service.get("/stories")["stories"]]
    for path, operations in service.get("/openapi.json")["paths"].items():
        names = {parameter["name"] for parameter in operations["get"].get("parameters", [])}
        for question in (question for question in QUESTIONS + stories if question.keys() <= names):
            replies[path, json.dumps(question)] = service.get(path, **question)
    return replies


def test_a_scoped_token_gets_the_same_replies_whether_or_not_other_scopes_exist(redis_settings, monkeypatch):
    monkeypatch.setattr(survey_routes, "_now", lambda: NOW)
    walks = []
    for name, scopes in (("shared", ("acme", "globex")), ("alone", ("globex",))):
        settings = redis_settings(corpus=f"{redis_settings().corpus}-{name}", token=SECRET, **desk.OPTIONS)
        writer = Writer(settings)
        with running(settings, SECRET) as operator:
            customer = operator.with_token(scoped_token(SECRET, "globex"))
            for time, records in desk.days(NOW):
                # The other scope's documents come first, so that they move every seq.
                chosen = sorted((record for record in records if record["tenant"] in scopes), key=lambda r: r["tenant"])
                if chosen:
                    operator.wait_for(seq=writer.send_records(chosen, now=time))
                customer.wait_until_surveyed()
            walks.append(walk(customer))
            assert {scope["scope"] for scope in operator.get("/scopes")["scopes"]} == set(scopes)
        for reply in walks[-1].values():
            reply.pop("corpus", None)
    shared, alone = walks
    assert shared == alone
    answered = {path for (path, _), reply in shared.items() if "error" not in reply}
    assert answered == {path for path, _ in shared}
    assert shared["/duplicates", "{}"]["duplicate_count"] == 1
    assert shared["/stats", '{"scope": "acme"}']["error"] == "forbidden_scope"
    assert "acme" not in json.dumps(list(shared.values()))


def test_the_command_prints_a_token_that_only_its_own_server_takes_for_only_its_scope(redis_settings, capsys):
    assert main(["token", "--scope", "globex", "--token", SECRET]) == 0
    printed = capsys.readouterr().out.strip()
    settings = redis_settings(token=SECRET, **desk.OPTIONS)
    Writer(settings)
    with running(settings, printed) as service:
        service.wait_for(scope="globex", scoped_token=True, documents=0, seq=None)
        renamed = scoped_token(SECRET, "acme").split(".")[0] + "." + printed.split(".")[1]
        for wrong in (renamed, printed[:-1], scoped_token(SECRET + "2", "globex"), scoped_token(SECRET, ""), "é.é"):
            assert service.with_token(wrong).get("/stats")["error"] == "unauthorized"


@pytest.mark.parametrize(("scope", "token", "cause"), [("a", "short", "20 characters"), ("", SECRET, "must name")])
def test_the_command_refuses_a_short_token_and_an_empty_scope(capsys, scope, token, cause):
    assert main(["token", "--scope", scope, "--token", token]) == 2
    assert cause in capsys.readouterr().err
