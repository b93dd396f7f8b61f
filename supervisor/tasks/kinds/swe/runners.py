"""Run a task's tests in a sandbox: with pytest, the user's command, or the benchmark's scripts."""

import re
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from supervisor.config.repository import FILES, REPORT
from supervisor.errors import BadInput
from supervisor.files import Unreadable, read_files
from supervisor.sandboxes.base import Finished, Job, Mount, Sandbox
from supervisor.tasks.kinds.swe.verdict import Report, worst_result
from supervisor.tasks.readers import swe_logs
from supervisor.tasks.readers.swe_instance import Instance

SCRIPTS = "/sandbox/kit"  # the runner's own files
RESULTS = f"{SCRIPTS}/results"
MAX_LOG = 32 << 20
START, END, CODE = ">>>>> Start Test Output", ">>>>> End Test Output", ">>>>> Test Exit Code"
CANARY = "def test_{0}():\n    assert sum([1, 1]) == 3\n"
PYTEST = (
    *("-m", "pytest", "-p", "supervisor_reporter", "-o", "cache_dir=/tmp/pytest-cache", "-q"),
    *("--tb=short", "--maxfail=0", "--continue-on-collection-errors"),
)
UNITTEST_CANARY = """\
import unittest
class Tests(unittest.TestCase):
    def test_{0}(self):
        self.assertEqual(sum([1, 1]), 3)
"""
DJANGO = ("tests/runtests.py", "--verbosity", "2", "--settings=test_sqlite", "--parallel", "1")
# A test patch may touch only a data file, so the modules of the listed tests are run too.
DJANGO_MODULE = re.compile(r"^test\w* \(([a-z_0-9.]+)\.[A-Z]\w*(?:\.test\w*)?\)$", re.MULTILINE)
SYMPY = ("bin/test", "-C", "--verbose")
MERGED = ("sh", "-c", 'exec "$@" 2>&1', "sh")
UTF8 = {"LC_ALL": "C.UTF-8", "PYTHONIOENCODING": "utf8"}
PRO = f"""\
bash {SCRIPTS}/run_script.sh "$1" >{SCRIPTS}/out 2>{SCRIPTS}/err
tail -c 4000 {SCRIPTS}/out; tail -c 4000 {SCRIPTS}/err
python=$(command -v python || command -v python3)
"$python" -I {SCRIPTS}/parser.py {SCRIPTS}/out {SCRIPTS}/err {RESULTS}
"""


def pro_scripts(folder: Path, instance: Instance) -> list[Path]:
    """Return a SWE-bench Pro task's run script and log parser, or raise BadInput."""
    own = folder / PurePosixPath(instance.id).name
    paths = [own / "run_script.sh", own / "parser.py"]
    if missing := [path for path in paths if not path.is_file()]:
        raise BadInput(f"{missing[0]} does not exist. Fix tasks.repo.scripts, or add it.")
    return paths


@dataclass(frozen=True)
class TestRun:
    """One run of a task's tests, in a throwaway checkout."""

    sandbox: Sandbox
    instance: Instance
    folder: Path
    scripts_dir: Path
    env: dict[str, str]
    seconds: float

    async def pytest(self, python: str, files: Sequence[str]) -> Report:
        """Run pytest with a canary test that must fail, to catch code that forces passes."""
        if not (files := [name for name in files if self._is_plain_file(name)]):
            return Report(void="None of the test files exists.")
        shutil.copy(
            Path(__file__).with_name("reporter.py"), self.scripts_dir / "supervisor_reporter.py"
        )
        mark = secrets.token_hex(6)
        canary = PurePosixPath(files[0]).with_name(f"test_{mark}.py")
        (self.folder / canary).write_text(CANARY.format(mark))
        path = ":".join(filter(None, (SCRIPTS, self.env.get("PYTHONPATH"))))
        paths = [f"./{name}" for name in (*files, canary)]  # so that none is read as an option
        done = await self._run(
            [python, *PYTEST, f"--rootdir={self.instance.workdir}", *paths],
            {"PYTHONPATH": path, "SUPERVISOR_REPORT": RESULTS},
        )
        results = worst_result(swe_logs.reported(self._results()))
        return self._with_canary(done, results, f"{canary}::test_{mark}")

    async def django(self, python: str, files: Sequence[str]) -> Report:
        """Django's own runner, on the modules that the test patch touches, as SWE-bench does."""
        mark = secrets.token_hex(6)
        own = (name.removeprefix("tests/") for name in files if name.startswith("tests/"))
        labels = [
            name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in own
        ]
        if not self._is_plain_file("tests/runtests.py"):
            return Report(void="tests/runtests.py does not exist.")
        (canary := self.folder / "tests" / f"app_{mark}").mkdir()
        (canary / "__init__.py").touch()
        (canary / "tests.py").write_text(UNITTEST_CANARY.format(mark))
        labels = sorted({*labels, *DJANGO_MODULE.findall("\n".join(self.instance.fail_to_pass))})
        done = await self._run([*MERGED, python, *DJANGO, *labels, canary.name], UTF8)
        results = worst_result(swe_logs.without_namesakes(swe_logs.unittest_log(done.stdout)))
        return self._with_canary(
            done, results, next((n for n in results if f"test_{mark} " in n), "")
        )

    async def sympy(self, python: str, files: Sequence[str]) -> Report:
        """SymPy's own runner, on the files that the test patch touches."""
        if not (files := [name for name in files if self._is_plain_file(name)]):
            return Report(void="None of the test files exists.")
        mark = secrets.token_hex(6)
        canary = PurePosixPath(files[0]).with_name(f"test_{mark}.py")
        (self.folder / canary).write_text(CANARY.format(mark))
        quiet = {"PYTHONWARNINGS": "ignore::UserWarning,ignore::SyntaxWarning"}
        done = await self._run([*MERGED, python, *SYMPY, *files, str(canary)], UTF8 | quiet)
        return self._with_canary(
            done, worst_result(swe_logs.sympy_log(done.stdout)), f"test_{mark}"
        )

    def _with_canary(
        self, done: Finished, results: dict[str, swe_logs.Result], name: str
    ) -> Report:
        canary_result = results.pop(name, None)
        report = self._report(done, results)
        if report.void or (
            canary_result and canary_result.status not in (swe_logs.PASSED, swe_logs.XFAIL)
        ):
            return report
        said = "passed" if canary_result else "did not run"
        return replace(report, void=f"A planted test that must fail {said}.")

    async def junit(self, command: Sequence[str], files: Sequence[str]) -> Report:
        words: list[str] = []
        for word in command:
            words += files if word == FILES else [word.replace(REPORT, RESULTS)]
        done = await self._run(words)
        return self._report(done, worst_result(swe_logs.junit(self._results())))

    async def script(self) -> Report:
        """Version 5's eval_script, which adds the test patch itself."""
        lines = ["exec 2>&1", "set -uxo pipefail"]
        for line in self.instance.eval_script.split("\n"):
            lines += [f'echo "{CODE}: $?"'] * (END in line) + [line]
        (self.scripts_dir / "eval.sh").write_text("\n".join(lines) + "\n", errors="replace")
        done = await self._run(["bash", f"{SCRIPTS}/eval.sh"])
        log, _, code = done.stdout.partition(START)[2].rpartition(f"\n{CODE}: ")
        parse = swe_logs.PARSERS[self.instance.log_parser]
        results = worst_result(swe_logs.without_namesakes(parse(log)))
        report = self._report(done, results)
        failures = any(r.status in (swe_logs.FAILED, swe_logs.ERROR) for r in results.values())
        if report.void or failures or code.startswith("0\n"):
            return report
        return replace(report, void="The tests exited with an error, yet their log shows none.")

    async def pro(self, scripts: Path) -> Report:
        for path in pro_scripts(scripts, self.instance):
            shutil.copy(path, self.scripts_dir)
        done = await self._run(["sh", "-c", PRO, "sh", ",".join(self.instance.selected)])
        return self._report(done, worst_result(swe_logs.pro_output(self._results())))

    async def _run(self, command: Sequence[str], env: dict[str, str] | None = None) -> Finished:
        workdir = self.instance.workdir
        job = Job(
            ["sh", "-c", 'cd "$0" && exec "$@"', workdir, *command],
            self.scripts_dir,
            self.seconds,
            env={"PYTHONHASHSEED": "0", **self.env, **(env or {})},
            mounts=[Mount(self.folder, workdir, True), Mount(self.scripts_dir, SCRIPTS, True)],
            max_output=MAX_LOG,
        )
        return await self.sandbox.run(job)

    def _is_plain_file(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and path.parent.resolve().is_relative_to(self.folder.resolve())

    def _results(self) -> str:
        try:
            return read_files(self.scripts_dir, ["results"])["results"].data.decode(
                errors="replace"
            )
        except Unreadable:
            return ""

    def _report(self, done: Finished, results: dict[str, swe_logs.Result]) -> Report:
        void = "" if results else "No test ran."
        if done.timed_out:
            void = f"The tests ran past their limit of {self.seconds:g} seconds."
        output = (done.stdout[-8000:] + done.stderr[-4000:]).strip()
        return Report(results, output, void, done.timed_out)
