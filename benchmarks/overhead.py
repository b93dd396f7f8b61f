"""What the supervisor adds to a trial and to a model call, and how a run scales with workers.

    python -m benchmarks.overhead [trial] [gateway] [workers]

Each figure is taken beside its baseline. Run it on an idle machine. It exits 1 when one
misses its bar.

trial    sandbox, gateway port, grading, trace and journal, against a bare bubblewrap command.
gateway  the median of 1,000 calls of 5 KB, against as many straight to a loopback model.
workers  a whole run of two iterations on 120 tasks, with a loopback model that takes 2 s.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import aiohttp

from supervisor.config.workspace import Workspace
from supervisor.loop.context import RunContext
from supervisor.loop.sync import sync_workspace
from supervisor.trials.runner import TrialSpec
from supervisor.wiring.context import with_context
from tests.support import Toy, clean_environment
from tests.trials.memory.support import ASKING_BASH

TRIVIAL = 'import json, sys\nprint(json.load(sys.stdin)["input"].upper())\n'
# In bash, since 32 Pythons starting every two seconds would measure the machine's cores.
ASKING = (
    ASKING_BASH.replace('echo "${reply', ': "${reply')
    + """\
while read -r skill; do [ "${input:0:1}" = "$skill" ] && input=${input^^}; done <skills.txt
echo "$input"
"""
)
MODEL = """\
import asyncio, socket, sys
from aiohttp import web
REPLY = {"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}],
         "usage": {"prompt_tokens": 1000, "completion_tokens": 1}}
async def answer(request):
    await request.json()
    await asyncio.sleep(float(sys.argv[1]))
    return web.json_response(REPLY)
app, listener = web.Application(), socket.create_server(("127.0.0.1", 0))
app.router.add_post("/v1/chat/completions", answer)
print(listener.getsockname()[1], flush=True)
web.run_app(app, sock=listener, print=None)
"""
ROUNDS, EACH = 10, 30


@contextmanager
def toy_with_model(seconds: float = 0) -> Iterator[Toy]:
    """A workspace, and a loopback model in a process of its own that takes so long."""
    command, env = [sys.executable, "-c", MODEL, str(seconds)], clean_environment()
    with (
        tempfile.TemporaryDirectory(prefix="overhead-") as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, env=env, text=True) as model,
    ):
        toy, url = Toy(Path(folder)), f"http://127.0.0.1:{model.stdout.readline().strip()}/v1"
        toy.set("model", provider="openai", name="m", base_url=url)
        toy.set("model", prices={"input": 1, "output": 1})
        try:
            yield toy
        finally:
            model.kill()


def bare_bubblewrap(folder: Path) -> float:
    isolated = ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/"]
    command = [*isolated, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm"]
    command += ["--chdir", str(folder), "python3", "agent.py"]
    start = time.perf_counter()
    done = subprocess.run(command, input=b'{"input": "a"}', capture_output=True, check=True)
    assert done.stdout == b"A\n"
    return time.perf_counter() - start


def trial() -> bool:
    """All of a trial: its sandbox with a way to the gateway, grading, the trace and the journal."""

    async def work(ctx: RunContext) -> tuple[float, float]:
        sync_workspace(ctx)
        ours, bare, task = [], [], next(iter(ctx.tasks.validation))
        for turn in range(ROUNDS + 1):
            commit = ctx.state.champion
            specs = [
                TrialSpec(f"b{turn}", at, "test", commit, "validation", task) for at in range(EACH)
            ]
            start = time.perf_counter()
            assert all(each.score for each in await ctx.pool.run(specs, lambda _: None))
            ours.append((time.perf_counter() - start) / EACH)
            bare.append(sum(bare_bubblewrap(toy.strategy) for _ in range(EACH)) / EACH)
        return median(ours[1:]), median(bare[1:])

    with toy_with_model() as toy:
        toy.python_harness(TRIVIAL)
        toy.set("", workers=1, sandbox="bubblewrap")
        ours, bare = with_context(Workspace.find(toy.root), work, quiet=True)
    print(
        f"Trial: {1000 * ours:.1f} ms, against {1000 * bare:.1f} ms bare: {ours / bare:.2f} times"
    )
    return ours / bare <= 1.3


def gateway() -> bool:
    """With the budget's reservation, and the call's entry in the journal."""
    body = {"messages": [{"role": "user", "content": "word " * 1000}]}

    async def work(ctx: RunContext) -> tuple[float, float]:
        through, direct = [], []
        async with aiohttp.ClientSession() as http:
            for _ in range(ROUNDS):
                async with ctx.gateway.session(ctx.runner.model) as session:
                    urls = f"{session.url}/v1", ctx.config.model.base_url
                    for url, times in [*zip(urls, (through, direct), strict=True)] * 100:
                        start, key = time.perf_counter(), {"x-api-key": session.token}
                        reply = await http.post(f"{url}/chat/completions", json=body, headers=key)
                        assert json.loads(await reply.read())["choices"]
                        times.append(time.perf_counter() - start)
        return median(through), median(direct)

    with toy_with_model() as toy:
        toy.set("limits", dollars=1000)
        through, direct = with_context(Workspace.find(toy.root), work, quiet=True)
    added = 1000 * (through - direct)
    print(f"Gateway: {1000 * through:.2f} ms, against {1000 * direct:.2f} ms: it adds {added:.2f}")
    return added < 5


def workers() -> bool:
    """`supervisor run --iterations 2`, from the command's start to its end."""
    with toy_with_model(2) as one, toy_with_model(2) as many:
        seconds = {count: whole_run(toy, count) for count, toy in ((32, many), (1, one))}
    print(f"Workers: {seconds[1] / seconds[32]:.1f} times faster")
    return seconds[1] / seconds[32] >= 20


def whole_run(toy: Toy, count: int) -> float:
    for split, size in (("train", 100), ("validation", 120)):
        words = [f"{'aabc'[at % 4]}-{split}-{at}" for at in range(size)]
        toy.tasks(split, [{"input": word, "expected": word.upper()} for word in words])
    toy.write("strategy_repo/agent.sh", ASKING)
    toy.set("harness", command=["bash", "agent.sh"])
    toy.set("", workers=count)
    toy.improver("echo z >> skills.txt", "echo b >> skills.txt")
    start = time.perf_counter()
    said = toy.start("run", "--iterations", 2).communicate()[0]
    seconds = time.perf_counter() - start
    assert toy.outcomes() == ["rejected", "promoted"], said
    print(f"  {count} at once: {toy.state.trials} trials in {seconds:.1f} s", flush=True)
    return seconds


def main() -> int:
    env = clean_environment()
    os.environ.clear()
    os.environ.update(env)
    parts = {"trial": trial, "gateway": gateway, "workers": workers}
    met = [parts[name]() for name in sys.argv[1:] or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
