"""Runs sections, stores their results, rewrites the docs' tables and chart, and prints which targets are met."""

import argparse
import logging
import os
import shlex
import sys
import time
import traceback
from pathlib import Path

from benchmarks import report, results
from benchmarks.inputs import QUICK_DIVISOR, Inputs
from benchmarks.sections import SECTIONS

ROOT = Path(__file__).resolve().parent.parent
STAND_INS = ("news", "multilingual")


def parse(argv):
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:12}{section.help}" for name, section in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("files", nargs="*", type=_file, metavar="FILE", help="JSON Lines corpora; the first is charted")
    add("--held-out", action="append", default=[], type=_file, metavar="FILE", help="a corpus not used in tuning")
    add("--labelled", action="append", default=[], type=_file, metavar="FILE", help="a corpus with a `group` field")
    for kind in STAND_INS:
        add(f"--{kind}", type=_file, metavar="FILE", help=f"stands in for the generated {kind} stream")
    add("--only", type=_sections, metavar="SECTION,...", help="run these, and keep the other stored results")
    add("--skip", type=_sections, default=[], metavar="SECTION,...", help="leave these out")
    add("--million", action="store_true", help="also run the sections of a million documents")
    add("--report", action="store_true", help="measure nothing; rewrite the docs from the stored results")
    add("--quick", action="store_true", help=f"a smoke run at 1/{QUICK_DIVISOR} of the size, written to build/bench")
    add("--output", type=Path, metavar="FOLDER", help="put results, pages and chart here, not in the project")
    return parser.parse_intermixed_args(argv)


def _file(text):
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"no such file: {text}")
    return Path(text)


def _sections(text):
    for name in set(text.split(",")) - SECTIONS.keys():
        raise argparse.ArgumentTypeError(f"no section is called {name!r}; choose from {', '.join(SECTIONS)}")
    return text.split(",")


def command_of(arguments):
    """The command as the docs show it: with file names, not paths, and without the choice of sections."""
    words = [path.name for path in arguments.files]
    repeated = [*(("held-out", p) for p in arguments.held_out), *(("labelled", p) for p in arguments.labelled)]
    for option, path in [*repeated, *_stand_ins(arguments).items()]:
        words += [f"--{option}", path.name]
    words += [f"--{switch}" for switch in ("million", "quick") if getattr(arguments, switch)]
    return f'make bench ARGS="{shlex.join(words)}"' if words else "make bench"


def _stand_ins(arguments):
    return {kind: path for kind in STAND_INS if (path := getattr(arguments, kind))}


def measure(arguments, folder):
    """Returns the sections that failed. One failure does not cost the rest of a long run."""
    names = arguments.only or [name for name, section in SECTIONS.items() if arguments.million or not section.million]
    failed = []
    given = arguments.files, arguments.labelled, _stand_ins(arguments), arguments.quick, arguments.held_out
    with Inputs(*given) as inputs:
        for name in (name for name in names if name not in arguments.skip):
            print(f"## {name}", flush=True)
            started = time.monotonic()
            try:
                result = SECTIONS[name].run(inputs)
            except Exception:
                traceback.print_exc()
                failed.append(name)
                continue
            result.command, result.machine = command_of(arguments), results.machine()
            results.save(folder, name, result)
            for table in [*result.tables, report.figures_table(result.figures), report.targets_table(result.targets)]:
                if table.rows:
                    print(report.markdown(table), end="\n\n")
            print(f"{name} took {time.monotonic() - started:.0f} s\n", flush=True)
    return failed


def publish(stored, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for page in report.PAGES:
        (folder / page).write_text(report.rewritten((ROOT / "docs" / page).read_text("utf-8"), stored), "utf-8")
    if "library" in stored:
        from benchmarks.chart import draw

        draw(stored["library"], folder / "performance.svg")


def main(argv=None):
    arguments = parse(argv)
    # Every figure is at the defaults, and a stray address must not send a benchmark's documents to a real server.
    for name in [name for name in os.environ if name.startswith("STREAMTFIDF_")]:
        del os.environ[name]
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # it logs errors that it then retries
    output = arguments.output or (ROOT / "build" / "bench" if arguments.quick else None)
    folder = output or ROOT / "benchmarks" / "results"
    try:
        failed = [] if arguments.report else measure(arguments, folder)
    finally:  # an interrupted run keeps what it has measured
        stored = results.load(folder, SECTIONS)
        publish(stored, output or ROOT / "docs")
    print(report.markdown(report.targets_table([target for result in stored.values() for target in result.targets])))
    if failed:
        print(f"Failed, so any earlier results stand: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
