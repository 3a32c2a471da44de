"""Each operator's throughput across commits, with airspeed velocity."""

import argparse
import contextlib
import json
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from asv.machine import Machine, MachineCollection
from asv.util import load_json

ROOT = Path(__file__).parents[1]
SLOWDOWN = 1.25  # what a comparison tolerates, given a noisy machine


def asv(*arguments: str) -> None:
    if status := subprocess.call([sys.executable, "-m", "asv", *arguments], cwd=ROOT):
        sys.exit(status)


def machine() -> str:
    """Register this machine by its CPU, without its host name or what an update would change."""
    found = Machine.get_defaults()
    name = re.sub(r"[^a-z0-9]+", "-", f"{found['cpu']} {found['num_cpu']} cores".lower())
    MachineCollection.save(name, found | {"machine": name, "os": platform.system(), "ram": ""})
    return f"--machine={name}"


def published_site(port: int) -> ThreadingHTTPServer:
    """`asv preview` would listen on every interface."""
    asv("publish")
    handler = partial(SimpleHTTPRequestHandler, directory=str(ROOT / ".asv/html"))
    return ThreadingHTTPServer(("127.0.0.1", port), handler)


def serve(port: int) -> None:
    with published_site(port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"The dashboard is at http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


def measure(commits: list[str]) -> None:
    for commit in commits:
        asv("run", machine(), "--show-stderr", f"{commit}^!")


@contextlib.contextmanager
def scratch_results() -> Iterator[str]:
    """Give the option that keeps a run out of the history."""
    config = load_json(ROOT / "asv.conf.json", js_comments=True)
    config |= {key: str(ROOT / config[key]) for key in ("repo", "benchmark_dir", "env_dir")}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "asv.conf.json")
        path.write_text(json.dumps(config | {"results_dir": "results"}))
        yield f"--config={path}"


def compare(base: str, commit: str, bench: str) -> None:
    only_times = rf"--bench=^(?=.*\.time_).*{bench}"
    with scratch_results() as config:
        options = f"--factor={SLOWDOWN}", "--interleave-rounds", only_times
        asv("continuous", config, machine(), *options, base, commit)


def check() -> None:
    once = "--quick", "--dry-run", "--show-stderr", "--launch-method=forkserver"
    with scratch_results() as config:
        asv("check", config, "--python=same")
        asv("run", config, machine(), "--python=same", *once)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dashboard", description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("serve", help="build the dashboard and serve it on localhost")
    command.add_argument("--port", type=int, default=8080)
    command.set_defaults(run=serve)
    command = commands.add_parser("measure", help="add commits to benchmarks/results")
    command.add_argument("commits", nargs="*", default=["HEAD"])
    command.set_defaults(run=measure)
    command = commands.add_parser("compare", help="fail if a commit is slower than a base")
    command.add_argument("base")
    command.add_argument("commit", nargs="?", default="HEAD")
    command.add_argument("--bench", default="", help="only the benchmarks that match")
    command.set_defaults(run=compare)
    command = commands.add_parser("check", help="run each benchmark once on the installed package")
    command.set_defaults(run=check)
    options = vars(parser.parse_args())
    options.pop("run")(**options)


if __name__ == "__main__":
    main()
