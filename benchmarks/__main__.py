"""Measure robustsat beside its peers: the named topics, or all of them."""

import argparse
import ast
import sys
import time
import traceback
from collections.abc import Sequence
from dataclasses import asdict, fields
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import Bench
from benchmarks.publish import publish
from benchmarks.store import Row, conditions, merged_rows, write_rows
from benchmarks.tables import COLUMNS, topic_tables

PACKAGE = Path(__file__).parent
OUTPUT = PACKAGE.parent / "build" / "benchmarks"
PUBLISHED = PACKAGE.parent / "docs" / "benchmarks.csv"


def discover_topics() -> dict[str, str]:
    """Each module that defines `run`, with its headline. None is imported: peers are optional."""
    modules = {path.stem: ast.parse(path.read_bytes()) for path in sorted(PACKAGE.glob("*.py"))}
    return {
        name: (ast.get_docstring(module) or "").partition("\n")[0]
        for name, module in modules.items()
        if any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in module.body)
    }


def build_parser(topics: dict[str, str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="topics:\n" + "\n".join(f"  {name:16}{line}" for name, line in topics.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("topics", nargs="*", metavar="TOPIC")
    add("--data", type=Path, metavar="DIR", help="the data sets; without it, stand-ins are used")
    add("--seed", type=int, default=0, help="for shuffling and fitting")
    add("--quick", action="store_true", help="tiny sizes and nothing saved, to see that all runs")
    add("--cpu-time", action="store_true", help="for a busy machine; the default is wall time")
    add("--only", default="", metavar="REGEX", help="only the workloads whose names match")
    add("--rows-scale", type=float, default=1.0, metavar="F", help="F times the usual rows")
    add("--cache", type=Path, default=OUTPUT / "models", metavar="DIR", help="for fitted models")
    add("--results", type=Path, default=OUTPUT / "results", metavar="DIR", help="for results")
    add("--publish", action="store_true", help="only merge the results into docs/benchmarks.*")
    return parser


def measure(topic: str, bench: Bench, folder: Path) -> None:
    """Run a topic. Progress goes to standard error, and its tables to standard output.

    It is saved after each workload. Its earlier rows stay until a whole run has replaced them.
    """
    start, stamp = time.perf_counter(), conditions(bench)
    earlier = {(r.group, r.workload): r for r in merged_rows(PUBLISHED, folder) if r.topic == topic}
    fresh: dict[tuple[str, str], Row] = {}

    def save(rows: dict[tuple[str, str], Row]) -> None:
        if fresh and not bench.quick:
            write_rows(rows.values(), folder / f"{topic}.csv")

    run = import_module(f"benchmarks.{topic}").run
    with threadpool_limits(1):
        for result in run(bench):
            fresh[result.group, result.workload] = Row(**asdict(result), topic=topic, **stamp)
            save(earlier | fresh)
            cells = filter(None, (cell(result) for cell in COLUMNS.values()))
            print(topic, *cells, sep=" | ", file=sys.stderr)
    if not bench.only:
        save(fresh)
    tables = topic_tables(list(fresh.values()))
    print(f"\n## {topic} ({time.perf_counter() - start:.0f} s)\n\n{tables}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    topics = discover_topics()
    parser = build_parser(topics)
    options = parser.parse_args(arguments)
    if unknown := set(options.topics) - topics.keys():
        parser.error(f"expected topics among {', '.join(topics)}; got {', '.join(unknown)}")
    if options.data and not options.data.is_dir():
        parser.error(f"expected a folder of data sets, got {options.data}")
    if options.publish and options.topics:
        parser.error("expected either topics to run or --publish; got both")
    if options.publish:
        write_rows(merged_rows(PUBLISHED, options.results), PUBLISHED)
        publish(PUBLISHED, topics)
        return 0

    bench = Bench(**{field.name: getattr(options, field.name) for field in fields(Bench)})
    failed = []
    for topic in options.topics or topics:
        try:
            measure(topic, bench, options.results)
        except Exception:  # one topic's failure must not cost a long run the others
            traceback.print_exc()
            failed.append(topic)
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
