# SPDX-License-Identifier: BSD-3-Clause
"""counters.py COUNTERS_MD OUTPUT: takes each counter's meaning from the manual, for rove stat."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path


def meanings(text: str) -> Iterator[tuple[str, str]]:
    """A row's first sentence. Under a heading such as "The frame", it continues that heading."""
    subject = ""
    for names, words in re.findall(r"^\| (.*?) \| (.*) \|$", text, re.M):
        plain = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", words).replace("`", "").split(". ")[0]
        if names == "Counter":
            subject = "" if words == "Counts" else words + " "
        for name in re.findall(r"`(\w+)`", names):
            yield name, subject + plain[0].lower() + plain[1:] if subject else plain


def main(manual: str, output: str) -> None:
    Path(output).write_text("".join(f"{{{json.dumps(name)}, {json.dumps(meaning)}}},\n"
                                    for name, meaning in meanings(Path(manual).read_text())))


if __name__ == "__main__":
    main(*sys.argv[1:])
