# SPDX-License-Identifier: BSD-3-Clause
"""A manual page as a list of blocks, and its forms in roff and in Markdown."""

import os
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return "\n".join(r"\&" * line.startswith(".") + line for line in text.splitlines())


def prose(text: str) -> str:
    """What is in backquotes becomes italic."""
    parts = escape(" ".join(text.split())).split("`")
    return "".join(rf"\fI{part}\fP" if odd % 2 else part for odd, part in enumerate(parts))


@dataclass
class Page:
    name: str
    section: int
    summary: str
    aliases: list[str] = field(default_factory=list)
    roff: list[str] = field(default_factory=list)
    markdown: list[str] = field(default_factory=list)

    def heading(self, text: str, level: int = 1) -> None:
        self.roff.append(f".SH {text.upper()}" if level == 1 else f".SS {escape(text)}")
        if level > 1:
            self.markdown.append(f"### {text}")

    def begin_paragraph(self) -> None:
        if not self.roff[-1].startswith((".SH", ".SS")):
            self.roff.append(".PP")

    def paragraph(self, text: str) -> None:
        self.begin_paragraph()
        self.roff.append(prose(text))
        self.markdown.append(text.replace("<", r"\<").replace("_*", r"_\*"))

    def code(self, text: str, language: str = "") -> None:
        self.begin_paragraph()
        self.roff += [".EX", escape(text.expandtabs()), ".EE"]
        self.markdown.append(f"```{language}\n{text}\n```")

    def item(self, term: str, text: str) -> None:
        self.roff += [".TP", rf"\fB{escape(term)}\fP", prose(text) or r"\&"]

    def see_also(self, pages: list["Page"]) -> None:
        self.heading("see also")
        self.roff.append(",\n".join(rf"\fB{escape(page.name)}\fP({page.section})"
                                    for page in pages if page is not self))


def write_pages(directory: Path, pages: list[Page], version: str) -> None:
    """Empties the directory first, so that no page outlives its subject."""
    seconds = int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))
    date = time.strftime("%Y-%m-%d", time.gmtime(seconds))
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for page in pages:
        file = f"{page.name}.{page.section}"
        names = escape(", ".join([page.name, *page.aliases]))
        head = [f'.TH {page.name.upper()} {page.section} {date} "Rove {version}" "Rove manual"',
                ".nh", ".SH NAME", rf"{names} \- {prose(page.summary)}"]
        (directory / file).write_text("\n".join(head + page.roff) + "\n")
        for alias in page.aliases:
            (directory / f"{alias}.{page.section}").write_text(f".so man{page.section}/{file}\n")
