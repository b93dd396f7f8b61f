"""Classic rows of Django and SymPy, on small projects whose runners write the same logs."""

import pytest

from supervisor.tasks.readers import swe_logs
from supervisor.tasks.readers.swe_instance import read_instance
from tests.tasks.kinds.swe.support import QUICK, History

RUNTESTS = """\
import sys, unittest, lib
loader, suite = unittest.TestLoader(), unittest.TestSuite()
for label in sys.argv[6:]:
    suite.addTests(loader.loadTestsFromName(label if "." in label else label + ".tests"))
sys.exit(not unittest.TextTestRunner(verbosity=2).run(suite).wasSuccessful())
"""
BIN_TEST = """\
import runpy, sys, lib
for path in sys.argv[3:]:
    for name, test in runpy.run_path(path).items():
        if name.startswith("test_"):
            try:
                print(name, lib.call(test) or "ok")
            except AssertionError:
                print(name, "F", " " * 20, "[FAIL]")
"""
UNITTEST = """\
import unittest, lib
class Tests(unittest.TestCase):
    def test_value(self):
        self.assertEqual(lib.VALUE, 2)
"""
PROJECTS = {
    "django": (
        {"tests/runtests.py": RUNTESTS, "tests/app/__init__.py": ""},
        {"tests/app/tests.py": UNITTEST},
        "test_value (app.tests.Tests.test_value)",
        "import unittest; unittest.TestCase.assertEqual = print",
    ),
    "sympy": (
        {"bin/test": BIN_TEST},
        {"core/tests/test_a.py": "import lib\ndef test_value():\n    assert lib.VALUE == 2\n"},
        "test_value",
        "call = lambda test: None",
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_the_fix_passes_and_neither_nothing_nor_a_rigged_runner_does(repository, tmp_path, name):
    files, tests, test, rigging = PROJECTS[name]
    history, source = History(tmp_path / name), "call = lambda test: test()\nVALUE = %d\n"
    base = history.commit("Base", files | {"lib.py": source % 1})
    fixed, tested = history.commit("Fix", {"lib.py": source % 2}), history.commit("Test", tests)
    row = {"instance_id": "job", "repo": f"{name}/{name}", "base_commit": base}
    row |= {"problem_statement": "Make it 2.", "FAIL_TO_PASS": [test]}
    row |= {"patch": history.git("diff", base, fixed)}
    row |= {"test_patch": history.git("diff", fixed, tested)}
    repository.use([row], path=str(history.folder))
    scripts = "sed -i s/1/2/ lib.py", "true", f"echo '{rigging}' >> lib.py"
    solved, idle, rigged = repository.trials(*scripts)
    assert (solved["score"], idle["score"], rigged["score"]) == (1, 0, 0)
    assert "planted test" in rigged["feedback"]


def test_pytests_progress_is_no_test_and_a_pass_outranks_a_namesakes_skip(repository):
    row = repository.rows[0] | {"PASS_TO_PASS": ["[100%]", "[", "a.py::test[1%]"]}
    assert read_instance("row", row).pass_to_pass == ("a.py::test[1%]",)
    log = swe_logs.unittest_log("It caches. ... ok\nIt caches. ... skipped 'no redis'")
    assert [result.status for result in swe_logs.without_namesakes(log)] == ["PASSED"]


def test_a_task_whose_own_patch_does_not_fit_is_set_aside(repository):
    row = repository.rows[0]
    broken = row | {"instance_id": "broken", "test_patch": row["patch"].replace("\n ", "\n x")}
    repository.use([broken], **QUICK)
    assert "does not fit" in repository.toy.run(0, code=3)
    repository.use([broken, row | {"instance_id": "sound"}], **QUICK)
    repository.toy.set("", workers=1)
    assert "task broken is set aside" in repository.toy.run(0, "--max-trials", 3)
