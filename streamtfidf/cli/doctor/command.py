"""Runs every check, and prints what each found."""

import argparse
from collections import Counter
from itertools import chain

from streamtfidf.cli.doctor.findings import Finding
from streamtfidf.cli.doctor.kafka_checks import KafkaChecks
from streamtfidf.cli.doctor.redis_checks import check_redis
from streamtfidf.cli.reading import counted
from streamtfidf.cli.terminal import GREEN, RED, YELLOW, print_json, printable, styled, wants_json
from streamtfidf.records.decoder import Decoder
from streamtfidf.settings import Settings

COLOURS = {"ok": GREEN, "warn": YELLOW, "fail": RED}


def doctor(settings: Settings, arguments: argparse.Namespace) -> int:
    """1 if any check fails. Warnings alone give 0."""
    Decoder(settings)  # raises for input settings that a worker would refuse
    kafka, as_json = KafkaChecks(settings), wants_json(arguments)
    statuses: Counter[str] = Counter()
    for finding in chain(kafka.run(), check_redis(settings, kafka.topic_ids)):
        statuses[finding.status] += 1
        if as_json:
            print_json(finding._asdict())
        else:
            _show(finding)
    if not as_json:
        print(f"\n{counted(statuses['fail'], 'failure')}, {counted(statuses['warn'], 'warning')}")
    return 1 if statuses["fail"] else 0


def _show(finding: Finding) -> None:
    status = styled(f"{finding.status:4}", COLOURS[finding.status])
    print(f"{status}  {finding.check:17}  {printable(finding.detail)}", flush=True)
    if finding.mend:
        print(f"{'':25}→ {finding.mend}")
