# SPDX-License-Identifier: BSD-3-Clause
"""reference.py VERSION MAN3 MARKDOWN HEADER...: makes the API reference from the public headers.

It relies on their layout: the first long comment describes the file, a blank line ends each group
of declarations, and the comment above a group describes all of it.
"""

import re
import sys
import textwrap
from pathlib import Path

from page import Page, write_pages

COMMENT = r"/\*\*(?!<)(?:(?!\*/).)*\*/"
BOILERPLATE = re.compile(r"^#ifdef __cplusplus\n.*\n#endif$|^#(ifndef|endif|pragma|include).*|"
                         r"^#define \w+_H$|^/\* .*\*/$", re.M)
# Up to a blank line or the next comment, except within braces.
GROUP = re.compile(rf"({COMMENT}\n)?((?:(?!/\*\*)(?:[^\n]*\{{\n.*?\n\}};|[^\n]+)\n)+)", re.S)
DECLARED = re.compile(r"^(?:#define (\w+)|((?:struct|enum|union) \w+)(?: \{|;)|\w[^(\n]*?(\w+)\()",
                      re.M)
LABELS = {"@return ": "\n\nReturns: ", "Threads: ": "\n\nThreads: ", "@file": ""}


def uncomment(comment: str) -> str:
    return re.sub(r"^ \* ?|^/\*\* ?| *\*/$", "", comment.replace("*/", " */"), flags=re.M).strip()


def describe(page: Page, comment: str) -> None:
    text = re.sub(r"@param (\w+)", r"\n\n`\1`:", uncomment(comment))
    text = re.sub(r"@p (\w+)", r"`\1`", text)
    for label, replacement in LABELS.items():
        text = text.replace(label, replacement)
    for block in re.split(r"\n{2,}", text):
        if block.startswith(("    ", "|")):
            page.code(textwrap.dedent(block))
        elif block.strip():
            page.paragraph(block.strip())


def read_header(path: Path) -> Page:
    source = path.read_text()
    first = re.search(COMMENT, source, re.S)
    if first is None:
        sys.exit(f"{path}: begin it with a /** comment */ that says what it is for")
    title = re.search(r"^/\* (?!SPDX)(.*) \*/$", source[:first.start()], re.M)
    summary = title[1] if title else uncomment(first[0])
    page = Page(path.stem, 3, re.split(r"\.(\s|$)", summary)[0].removeprefix("Rove: "))
    page.heading("synopsis")
    page.code(f"#include <{'rove.h' if path.stem.startswith('rove') else path.name}>", "c")
    page.heading("description")
    describe(page, first[0].replace(" Include <rove.h>.", ""))
    for comment, code in GROUP.findall(BOILERPLATE.sub("", source[first.end():])):
        found = DECLARED.findall(code)
        page.aliases += [function for _, _, function in found if function]
        if not comment and re.fullmatch(r"(struct \w+;\n)+", code):
            continue
        page.heading(", ".join(macro or kind or function for macro, kind, function in found), 2)
        page.code(code.strip().replace("/**<", "/*").replace("/**", "/*"), "c")
        describe(page, comment.strip())
    return page


def main(version: str, man3: str, markdown: str, *headers: str) -> None:
    pages = [read_header(Path(header)) for header in headers]
    for page in pages:
        page.see_also(pages)
    write_pages(Path(man3), pages, version)
    blocks = [f"# Rove {version}: API reference",
              "\n".join(f"- [{page.name}](#{page.name}): {page.summary}" for page in pages)]
    for page in pages:
        blocks += [f"## {page.name}", *page.markdown]
    Path(markdown).write_text("\n\n".join(blocks) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
