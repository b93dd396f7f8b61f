"""docs/tutorial.md, command for command, on the embedded model and a loopback GitHub."""

import json
import os
import re
import shutil
import subprocess

from supervisor.sandboxes import bubblewrap
from tests.agents.test_examples import INSTALLER
from tests.reports.github.conftest import clean, hub  # noqa: F401
from tests.reports.github.hub import NAME
from tests.reports.github.site import Site
from tests.support import CHECKOUT, Toy

PAGE = (CHECKOUT / "docs/tutorial.md").read_text()
EXAMPLE = CHECKOUT / "examples/tutorial"
CACHE = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # the models
HUB = {name: value for name, value in os.environ.items() if name.startswith("HF_HUB_")}
PIP_CONFIG = os.path.expanduser("~/.config")


def test_the_page_shows_the_agent_as_it_is():
    assert f"```python\n{(EXAMPLE / 'router.py').read_text()}```" in PAGE
    assert (EXAMPLE / "knobs.json").read_text().strip() in PAGE


def test_its_commands_end_in_a_merged_pull_request(tmp_path, hub, need):  # noqa: F811
    need(bubblewrap.problem())
    shutil.copytree(EXAMPLE, tmp_path / "checkout/examples/tutorial")
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", hub.bare], check=True)
    env = INSTALLER | HUB | dict(os.environ) | {"REPOSITORY_URL": str(hub.bare)}
    env |= {"XDG_CACHE_HOME": CACHE, "XDG_CONFIG_HOME": PIP_CONFIG}
    blocks, router = iter(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)), tmp_path / "router"

    def next_block(folder=router):
        command = ["bash", "-ec", next(blocks).replace(" && ", "\n")]  # so that any failure counts
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        return done.stdout

    next_block(tmp_path / "checkout")
    next_block()
    with (router / "supervisor.toml").open("a") as file:  # as for any GitHub but github.com
        file.write(f'\n[review]\napi_url = "{hub.url}"\nrepository = "{NAME}"\n')
    next_block()
    next_block()
    assert hub.open == [1] and "raised the mean score" in hub.pulls[1]["body"]
    assert "Verified." in next_block()
    toy = Toy(tmp_path / "unused")
    toy.root = router
    Site(toy, hub).merge(1, "merge")
    next_block()
    assert next(blocks, None) is None
    assert json.loads(toy.read("knobs.json"))["examples"]["value"] > 0
    assert toy.json("status")["applied"] and hub.open == []
