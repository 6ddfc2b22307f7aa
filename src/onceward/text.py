"""Which characters a person cannot see on a screen, and how they are shown."""

from collections.abc import Iterator

# `str.isprintable` turns down controls, format characters, unusual spaces, separators, surrogates, and what
# is private or unassigned. These are the blanks that it lets through.
_BLANK_RANGES = (
    # The rest of Unicode's Default_Ignorable_Code_Point, which `unicodedata` does not give.
    (0x034F, 0x034F),  # The combining grapheme joiner.
    (0x115F, 0x1160),  # Hangul fillers.
    (0x17B4, 0x17B5),  # Khmer inherent vowels.
    (0x180B, 0x180F),  # Mongolian variation selectors.
    (0x3164, 0x3164),
    (0xFE00, 0xFE0F),  # Variation selectors.
    (0xFFA0, 0xFFA0),
    (0xE0100, 0xE01EF),
    # Not ignorable, but drawn empty.
    (0x2800, 0x2800),  # Blank Braille.
    (0x303F, 0x303F),  # The ideographic half fill space.
    (0xFFFC, 0xFFFC),  # The object replacement character.
    (0x13441, 0x13442),  # Hieroglyphic blanks.
    (0x16FE4, 0x16FE4),  # The Khitan filler.
    (0x1D159, 0x1D159),  # The null notehead.
)
_BLANKS = frozenset(chr(code) for first, last in _BLANK_RANGES for code in range(first, last + 1))


def invisible_characters(text: str) -> Iterator[str]:
    """Each once, in order. The plain space is not one of them."""
    return (it for it in dict.fromkeys(text) if not it.isprintable() or it in _BLANKS)


def printable(text: object) -> str:
    """Escapes all that a person would not see, or that the terminal would interpret, except line feeds."""
    text = str(text)
    escapes = {ord(it): ascii(it)[1:-1] for it in invisible_characters(text) if it != "\n"}
    return text.translate(escapes) if escapes else text
