"""The manual's examples run, its links lead somewhere, and its reference is current."""

import inspect
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import jaxsal
from jaxsal.cli.arguments import parse_arguments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MADE_FOR_YOU = {"Evaluation"}
_COMMAND = re.compile(
    r"^(?:uv run (?:--extra \w+ )?)?(?:jaxsal |python (train|eval)\.py )(.*)", re.MULTILINE
)
# Commands that need nothing of the reader's, and no training.
_SELF_CONTAINED = re.compile(
    r"(predict|views|tiles|crop)( (docs/images/)?(photo|panorama)\.jpg)+ (?!--model)"
    r"|eval --model lite gbvs"
)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_hold(page, tmp_path, monkeypatch, cli):
    for folder in (tmp_path, tmp_path / "docs/images"):
        shutil.copytree(ROOT / "docs/images", folder, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor
    for script, rest in _COMMAND.findall("".join(blocks(page, "sh")).replace("\\\n", "")):
        words = shlex.split(f"{script} {rest}", comments=True)
        parse_arguments(words)
        if _SELF_CONTAINED.match(" ".join(words)):
            cli(*words)
    for code in blocks(page, "python"):
        if "import torch" in code:
            pytest.importorskip("torch")
        exec(code, {})


def test_the_api_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs/write_api.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == written, "run python docs/write_api.py"


def test_every_public_function_documents_its_arguments_and_result():
    for name, found in runpy.run_path(str(ROOT / "docs/write_api.py"))["public"]():
        text, is_class = inspect.getdoc(found), inspect.isclass(found)
        if found is jaxsal.InputError:
            continue
        section = text.partition("Args:")[2] or text.partition("Attributes:")[2]
        if not is_class or "__init__" in vars(found):
            signature = inspect.signature(found.__init__ if is_class else found)
            for parameter in signature.parameters.keys() - {"self"}:
                assert re.search(rf"\b{parameter}\b[\w, ]*:", section) or name in MADE_FOR_YOU, name
            assert is_class or signature.return_annotation is None or "Returns:" in text, name
        assert section or issubclass(found, tuple), name


@pytest.mark.slow
def test_a_type_checker_sees_the_public_names(tmp_path):
    from mypy import api

    (tmp_path / "use.py").write_text(
        "import jaxsal\nreveal_type(jaxsal.evaluate('lite').summary)\njaxsal.predikt\n"
    )
    out = api.run([str(tmp_path / "use.py"), "--config-file", str(ROOT / "pyproject.toml")])[0]
    assert "dict[" in out and 'no attribute "predikt"' in out
