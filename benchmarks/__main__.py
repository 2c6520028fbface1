"""Speed, memory and accuracy, beside the other forests that are installed.

Example: python -m benchmarks forests --workloads scan wide --peers mlwgpu intelex
"""

import argparse
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import joblib

from benchmarks import peers, report, targets
from benchmarks.harness import Case, Options, run_cases
from mlwgpu.device import CPU, NAMES, resolve_device
from mlwgpu.io.atomic import check_output

SUITES = ("forests", "predict", "weights", "model", "growth", "shapes", "studies", "accuracy", "file")
SCRIPTS = {
    "profiling": "one fit under Nsight, perf, cProfile or our own profile",
    "omics": "the multi-omics study",
    "sparse": "the sparse logistic models",
    "hierarchy": "the metabolite study",
    "survival": "the survival study",
    "reading": "reading a large table",
    "model_files": "saving and loading a large file",
}


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--workloads", nargs="+", metavar="NAME", help="only these; --list shows them")
    add("--kinds", nargs="+", metavar="KIND", help="only these, such as random or completely_random")
    add("--peers", nargs="+", choices=peers.PEERS, help="default: all that are installed and run on the device")
    add("--device", choices=NAMES, default="auto")
    add("--threads", nargs="+", type=_count, help="default: all cores, and also 1 and 2 for our forests on the CPU")
    add("--repeats", type=_count, help="warm runs, of which the best counts (default: 3, or 1 at the tiny size)")
    add("--size", choices=("tiny", "full"), default="full")
    add("--trees", type=_count, help="in every forest, instead of each case's own number; targets are not judged")
    add("--timeout", type=float, default=Options.timeout, help="seconds for one case (default: %(default)g)")
    add("--share-processes", action="store_true", help="one process a peer: quicker, but cold times and memory blur")
    add("--out", type=Path, help="folder for results.json and the plots (default: build/benchmarks/SUITE)")
    add("--list", action="store_true", help="name the cases, and run nothing")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in SUITES:
        summary = import_module(f"benchmarks.suites.{name}").__doc__
        _add_options(commands.add_parser(name, help=summary, description=summary))
    add = commands.choices["file"].add_argument
    add("path", help="a table that mlwgpu.read_table reads")
    add("--target", required=True, help="the column to predict")
    add("--labels", help="the file that holds the target, if the table does not")
    add("--regression", action="store_true", help="the target is a number, not a class")
    _add_options(commands.add_parser("all", help="Every suite above but `file`."))
    commands.add_parser("compare", help="One results.json against another.").add_argument("runs", nargs=2, type=Path)
    for name, subject in SCRIPTS.items():
        commands.add_parser(name, help=f"Script, with its own options: {subject}.")
    return parser


def _options(given: argparse.Namespace) -> Options:
    device, tiny, cores = resolve_device(given.device), given.size == "tiny", joblib.cpu_count()
    if absent := set(given.peers or ()) - set(peers.installed()):
        raise ValueError(f"--peers names {', '.join(sorted(absent))}, which is not installed.")
    able = [name for name in peers.installed() if device.name in peers.PEERS[name].devices]
    return Options(
        device=device,
        threads=tuple(sorted(set(given.threads or ([1, min(2, cores), cores] if device is CPU else [cores])))),
        peers=tuple(given.peers or able),
        tiny=tiny,
        trees=given.trees,
        repeats=given.repeats or (1 if tiny else Options.repeats),
        timeout=given.timeout,
        share_processes=given.share_processes or tiny,
        **{name: getattr(given, name) for name in ("path", "target", "labels", "regression") if name in given},
    )


def _choose_cases(given: argparse.Namespace, options: Options) -> list[tuple[str, Case]]:
    suites = [name for name in SUITES if name != "file"] if given.command == "all" else [given.command]
    chosen = [(name, case) for name in suites for case in import_module(f"benchmarks.suites.{name}").cases(options)]
    for field, wanted in (("workload", given.workloads), ("kind", given.kinds)):
        known = dict.fromkeys(getattr(case, field) for _, case in chosen)
        if unknown := [name for name in wanted or () if name not in known]:
            raise ValueError(f"There is no {field} {unknown[0]!r} here. Choose from: {', '.join(filter(None, known))}.")
        chosen = [(suite, case) for suite, case in chosen if not wanted or getattr(case, field) in wanted]
    if not (chosen := [(suite, case) for suite, case in chosen if case.peer in options.peers]):
        raise ValueError(f"None of these cases is for the peers {', '.join(options.peers)}.")
    return chosen


def _run(given: argparse.Namespace) -> int:
    options, out = _options(given), given.out or Path("build/benchmarks", given.command)
    cases = [
        (suite, case, peers.device_for(case.peer, options.device)) for suite, case in _choose_cases(given, options)
    ]
    if given.list:
        print("\n".join(dict.fromkeys(f"{suite} {case.workload} {case.kind} {case.peer}" for suite, case, _ in cases)))
        return 0
    check_output(out, folder=True)
    rows: list = []
    results = {"command": sys.argv[1:], "size": given.size, "trees": given.trees, "machine": report.describe_machine()}
    for row in run_cases(cases, options):
        rows.append(row)
        results |= {"rows": rows, "targets": list(targets.check(rows, options.tiny or bool(options.trees)))}
        report.save(results, out / "results.json")  # after each case, so that Ctrl-C loses little
        seconds = f"{row['seconds']:.4g} s" if row.get("seconds") else ""
        progress = f"[{len(rows)}/{len(cases)}]"
        print(progress, *(row[name] for name in report.KEY), seconds, report.remark(row), file=sys.stderr, flush=True)
    report.print_results(results)
    report.plot(rows, out)
    print(f"Results and plots: {out}")
    return int(any(row["status"] == "failed" for row in rows))


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] in SCRIPTS:
        return subprocess.call([sys.executable, "-m", f"benchmarks.{arguments[0]}", *arguments[1:]])
    parser = _parser()
    given = parser.parse_args(arguments)
    try:
        if given.command != "compare":
            return _run(given)
        rows = report.compare(*map(report.load, given.runs))
        report.print_table(f"A: {given.runs[0]}, B: {given.runs[1]}", rows, list(rows[0]))
        return 0
    except (ValueError, OSError, RuntimeError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
