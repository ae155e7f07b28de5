# SPDX-License-Identifier: BSD-3-Clause
"""commands.py ROVE MAN1 BASH: makes the command's pages and completion from its --help."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from page import Page, write_pages

HERE = Path(__file__).parent
OPTION = re.compile(r"^ {2,6}(-\S.*?)(?: {2,}(.*))?$((?:\n {8,}\S.*)*)\n", re.M)
FORM = re.compile(r"^(?:Usage:)? +(rove .*?)(?: {2,}(.*))?\n|^Usage:\n", re.M)
STATUS = "0 for success, 1 for a failed run, and 2 for a wrong call."


@dataclass
class Command:
    name: str
    summary: str
    forms: list[tuple[str, str]]
    options: list[tuple[str, str]]
    paragraphs: list[str]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_command(rove: str, name: str, summary: str) -> Command:
    text = output(rove, name, "--help")
    rest = FORM.sub("", OPTION.sub("", text))
    return Command(name, summary, [form for form in FORM.findall(text) if form[0]],
                   [(flags, first + more) for flags, first, more in OPTION.findall(text)],
                   [block.strip() for block in rest.split("\n\n") if block.strip()])


def command_page(command: Command) -> Page:
    page = Page(f"rove-{command.name}", 1, command.summary)
    page.heading("synopsis")
    for form in command.forms:
        page.item(*form)
    page.heading("description")
    for text in command.paragraphs or [command.summary[0].upper() + command.summary[1:] + "."]:
        page.paragraph(text)
    page.heading("options")
    for flags, text in command.options:
        page.item(flags, text or ("print this summary" if "--help" in flags else ""))
    return page


def main_page(text: str, commands: list[Command]) -> Page:
    usage, introduction, *closing = text.split("\n\n")
    page = Page("rove", 1, introduction.split(".")[0])
    page.heading("synopsis")
    page.code(usage.removeprefix("Usage: "))
    page.heading("description")
    for command in commands:
        page.item(command.name, command.summary)
    for paragraph in closing:
        page.paragraph(paragraph)
    page.heading("exit status")
    page.paragraph(STATUS)
    return page


def completion_case(command: Command) -> str:
    """Sets the variables of completion.sh."""
    words, valued = [], []
    for flags, text in command.options:
        names = re.findall(r"(?:^|, )(-[-\w]+)", flags)
        words += [name + "=" * ("=" in flags) for name in names if name.startswith("--")]
        value = flags.partition("=")[2].strip("'")
        listed = re.search(r"(?:^|: )(\w+(?:, \w+)* or \w+)$", re.sub(r" \(.*?\)", "", text))
        kind = re.sub(",? (or )?", ",", listed[1]) if listed else re.sub(r"\W.*", "", value)
        valued += [f"[{name}]={kind}" for name in names if value]
    # An operand is either listed, as in "TEST is a, b or c.", or else of a kind.
    operands = " ".join(form for form, _ in command.forms)
    listed = re.search(r"^[A-Z]+ is (.*? or \S+)\.", "\n".join(command.paragraphs), re.M | re.S)
    first = re.sub(r",?\s(or\s)?", " ", listed[1]) if listed else ""
    last = next((kind for kind in ("PROGRAM", "HOST") if kind in operands), "")
    return (f"\t{command.name})\n\t\toptions='{' '.join(words)}' first='{first}' last='{last}'\n"
            f"\t\tvalued=({' '.join(valued)})\n\t\t;;\n")


def main(rove: str, man1: str, bash: str) -> None:
    rove = str(Path(rove).resolve())
    text = output(rove, "--help")
    commands = [read_command(rove, *row) for row in re.findall(r"^  (\w+) +(.*)", text, re.M)]
    pages = [main_page(text, commands), *map(command_page, commands)]
    for page in pages:
        page.see_also([*pages, Page("rove", 3, "")])
    write_pages(Path(man1), pages, output(rove, "--version").split()[-1])
    script = (HERE / "completion.sh").read_text()
    script = script.replace("@COMMANDS@", " ".join(command.name for command in commands))
    Path(bash).write_text(script.replace("\t# @CASES@\n", "".join(map(completion_case, commands))))


if __name__ == "__main__":
    main(*sys.argv[1:])
