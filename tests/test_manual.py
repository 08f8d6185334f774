"""The manual's commands run, or where they need what is not here, at least parse."""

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
PAGES = {path.name: path for path in (PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md")))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


def runnable(page):
    # .ci/run does the README's installation.
    return [
        each for each in blocks(page, "sh") if not each.startswith(("# Needs", "python3 -m venv"))
    ]


@pytest.fixture
def folder(models, tmp_path):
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
    for words in map(shlex.split, lines):
        command = typer.main.get_command(application(words[0]))
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("nnsl", words)


def test_links_lead_somewhere():
    def anchors(path):
        titles = re.findall("^#+ (.*)", path.read_text(), re.M)
        return {"", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles)}

    for path in PAGES.values():
        for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", path.read_text()):
            assert anchor in anchors(path.parent / target if target else path), (path.name, target)
