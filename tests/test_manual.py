"""The manual's examples run, and its links and paths exist. A `# Needs` block is only parsed."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
import typer.main
from PIL import Image

from nnsl.cli import application

PROJECT = Path(__file__).parents[1]
PAGES = {path.name: path for path in sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


def runnable(page):
    # .ci/run does the README's installation.
    return [
        each for each in blocks(page, "sh") if not each.startswith(("# Needs", "python3 -m venv"))
    ]


@pytest.fixture
def folder(page, request, tmp_path):
    """Where a page's examples run. It has a model, a photo and labels if the page uses them."""
    examples = "".join(runnable(page) + blocks(page, "python"))
    if not re.search(r"model\.tflite|photo\.jpg|labels\.txt", examples):
        return tmp_path
    models = request.getfixturevalue("models")
    (tmp_path / "model.tflite").symlink_to(models / "mobilenet_v1_0.25_128_quant.tflite")
    (tmp_path / "labels.txt").symlink_to(models / "imagenet_labels.txt")
    Image.open(models / "grace_hopper.bmp").save(tmp_path / "photo.jpg")
    return tmp_path


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)))
def test_a_pages_commands_run(npu, htp, run, folder, page):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    stop = "trap 'nnsl board stop >/dev/null 2>&1 || true' EXIT\n"
    for block in runnable(page):
        done = run("sh", "-ec", stop * ("board start" in block) + block, cwd=folder, PATH=path)
        assert done.returncode == 0, f"{block}\n{done.stdout[-1000:]}{done.stderr}"


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "python")])
def test_a_pages_python_runs(run, folder, page):
    given = "import numpy\nimage = numpy.zeros((1, 128, 128, 3), 'uint8')\n"
    done = run(sys.executable, "-c", given + "".join(blocks(page, "python")), cwd=folder)
    assert done.returncode == 0, done.stderr


def test_every_command_in_the_manual_parses():
    text = "".join(
        each for page in PAGES for each in blocks(page, "sh") if each.startswith("# Needs")
    )
    lines = re.findall(r"(?:^| )nnsl ([^&\n]*)", text.replace("\\\n", ""), re.M)
    assert len(lines) > 15
    for line in lines:
        words = shlex.split(line, comments=True)
        command = typer.main.get_command(application(words[0]))
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("nnsl", words)


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)


def test_links_lead_somewhere():
    def exists(path, anchor):
        if not (anchor and path.exists()):
            return path.exists()
        titles = re.findall("^#+ (.*)", prose(path), re.M)
        return anchor in (re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles)

    broken = [
        f"{path.name}: {target}#{anchor}"
        for path in PAGES.values()
        for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(path))
        if not exists(path.parent / target if target else path, anchor)
    ]
    assert not broken, "\n".join(broken)


def test_the_source_files_that_the_manual_names_exist():
    folders = (
        "benchmarks|checks|conformance|cts_runner|delegate|devboard|nnsl|probe|service|sl|tests"
    )
    texts = {path.name: " ".join(re.findall("`(.*?)`", prose(path))) for path in PAGES.values()}
    texts["NOTICE"] = (PROJECT / "NOTICE").read_text()
    missing = [
        f"{page}: {name}"
        for page, text in texts.items()
        for name in re.findall(rf"(?<![^\s(])(?:{folders})/[\w/.-]*\w", text)
        # npu.md invents a back end called acme.
        if not (PROJECT / name).exists() and "acme" not in name
    ]
    assert not missing, "\n".join(missing)


def test_the_readme_links_to_every_page():
    readme = PAGES["README.md"].read_text()
    assert [page for page in PAGES if page != "README.md" and f"{page})" not in readme] == []
