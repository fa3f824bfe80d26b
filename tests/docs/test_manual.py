"""What the README and the docs tell users to type."""

import re
import shutil
from pathlib import Path

import pytest
import typer
from docs.manual import PAGES, blocks, commands, mentions, prose
from support import ROOT, as_arguments
from typer.testing import CliRunner

from cellfed_server.cli.main import build_app

# Each command runs as written, but on little data.
_LITTLE = {"learning.rounds": 2, "learning.samples_per_device": 10, "learning.eval_samples": 50}
SHORTER = {
    "run": _LITTLE,
    "sweep": _LITTLE | {"sweep.paths": 1, "learning.model": "mlp"},
    "--pilot": {"learning.model": "mlp", "learning.target_accuracy": 0.5, "learning.eval_samples": 100},
}
# These need or start a server, and have tests of their own.
SERVED = {"dashboard", "--scheduler"}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """The examples, on the bundled digits, and the files that the docs have users write."""
    for example in shutil.copytree(ROOT / "examples", tmp_path / "examples").rglob("*.toml"):
        example.write_text(example.read_text("utf-8").replace('"mnist"', '"mnist-sample"'), "utf-8")
    for text in (text for page in PAGES for text in blocks(page, "python", "toml")):
        if name := re.match(r"# (\w+\.(py|toml))\n", text):
            (tmp_path / name[1]).write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, "cellfed")])
def test_a_page_s_commands_run_in_their_order(checkout, page):
    for words in commands(page, "cellfed"):
        if SERVED.isdisjoint(words):
            words = [word.replace("=fashion-mnist", "=mnist-sample") for word in words]
            words = [str(next(Path().glob(word))) if "*" in word else word for word in words]
            words += as_arguments(next((SHORTER[word] for word in words if word in SHORTER), {}))
            result = CliRunner().invoke(build_app(), words, catch_exceptions=False)
            assert result.exit_code == 0, (words, result.output)


def test_every_command_option_and_make_target_that_is_named_exists():
    known = typer.main.get_command(build_app()).commands
    recipes = "".join(path.read_text("utf-8") for path in [ROOT / "Makefile", *ROOT.glob("[a-z]*/**/*.mk")])
    for page in PAGES:
        for name, *words in (words for words in mentions(page, "cellfed") if words != ["--help"]):
            options = {option for parameter in known[name].params for option in parameter.opts}
            assert {word.partition("=")[0] for word in words if word.startswith("--")} <= options, page
        for target, *_ in mentions(page, "make"):
            assert f"\n{target}:" in recipes, page


def test_every_link_leads_to_a_file_and_a_heading():
    for page, path in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = path.parent / file if file else path
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", prose(target.name).lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], page


def test_the_theory_example_prints_what_the_page_shows(capsys):
    exec(blocks("theory.md", "python")[0], {})
    assert capsys.readouterr().out == blocks("theory.md", "")[0]
