"""The model's guide, `model/README.md`, in the pieces that the book uses."""

import re

from attrs import frozen

from onceward.tooling.traceability import PACKAGE

FILE = "model/README.md"
QUESTIONS = "Four questions"
LIMITS = "What does a green check not promise?"


@frozen
class Guide:
    text: str

    @property
    def opening(self) -> str:
        return self.text.partition("\n")[2].partition("\n#")[0].strip()

    @property
    def questions(self) -> str:
        return self.under(QUESTIONS)

    @property
    def limits(self) -> str:
        return self.under(LIMITS)

    @property
    def sections(self) -> list[tuple[str, str]]:
        """Each heading, with the text up to the next."""
        _, *parts = re.split(r"^#+ (.*)\n", self.text, flags=re.MULTILINE)
        return list(zip(parts[::2], parts[1::2], strict=True))

    def under(self, heading: str) -> str:
        """The text up to the next heading that is not deeper. Raises ValueError if this one is missing."""
        found = re.search(rf"^(#+) {re.escape(heading)}\n", self.text, re.MULTILINE)
        if not found:
            raise ValueError(f"{FILE} has no heading {heading!r}")
        return re.split(rf"^#{{1,{len(found[1])}}} ", self.text[found.end() :], flags=re.MULTILINE)[0].strip()


def read_guide() -> Guide:
    """Raises ValueError if a part that the book needs is missing."""
    try:
        guide = Guide((PACKAGE / FILE).read_text(encoding="utf-8"))
    except OSError as error:
        raise ValueError(f"cannot read {FILE}: {error.strerror}") from None
    for heading in (QUESTIONS, LIMITS):
        guide.under(heading)
    return guide
