import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from servers.programs import KAFKA_VERSIONS
from tests.chaos.run import run_chaos

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Exactly once, through faults.")
parser.add_argument("--documents", type=int, default=100_000, help="edits, deletes and repeats come on top")
parser.add_argument("--faults", type=int, default=35)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--kafka", default=KAFKA_VERSIONS[0], metavar="VERSION", help="the release of Kafka to run")
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep documents.jsonl, events.jsonl and the logs here")
arguments = parser.parse_args()
if not 0 < 100 * arguments.faults <= arguments.documents:
    parser.error("give at least one fault, and at least 100 documents for each")

folder = (arguments.keep or Path(tempfile.mkdtemp(prefix="streamtfidf-chaos-"))).resolve()
folder.mkdir(parents=True, exist_ok=True)
if any(folder.iterdir()):
    parser.error(f"{folder} is not empty")
print(f"Files are in {folder}, and stay there if the run fails.")
say = partial(print, flush=True)
print("ok:", run_chaos(folder, arguments.documents, arguments.faults, arguments.seed, arguments.kafka, say))
if not arguments.keep:
    shutil.rmtree(folder)
