"""When two spellings are one name."""

import re
import unicodedata

from pyprivface.errors import InputError

MAX_NAME = 1000
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

# Unicode's Default_Ignorable_Code_Point, with the annotation marks and blank patterns that it leaves out.
_IGNORABLE = (
    r"\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc\U0001bca0-\U0001bca3\U0001d159\U0001d173-\U0001d17a"
    r"\U000e0000-\U000e0fff"
)
_INVISIBLE = re.compile(f"[{_IGNORABLE}]")
# Joiners, variation selectors and tags shape Persian, Indic, Mongolian and Chinese letters, and emoji.
_SHAPING = r"\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0020-\U000e01ef"
_SHAPED_OR_INVISIBLE = re.compile(rf"([^\x00-\u05ff{_IGNORABLE}][{_SHAPING}]+)|[{_IGNORABLE}]")
_SPACE = re.compile(r"\s")


def as_given(name: str) -> str:
    """Checked, and in one encoding: a folder from macOS and a keyboard encode accents differently."""
    if isinstance(name, str) and len(name) <= MAX_NAME:
        clean = unicodedata.normalize("NFC", name).strip()
        if clean and (clean.isprintable() or not _NOT_TEXT.search(clean)):
            return clean
    raise _no_name(name)


def clean_name(name: str) -> str:
    """The spelling under which a new person is kept: without invisible characters that shape nothing."""
    name = as_given(name)
    if name.isascii():
        return name
    if not visible_part(name):
        raise _no_name(name)
    return as_given(_SHAPED_OR_INVISIBLE.sub(r"\1", name))


def visible_part(name: str) -> str:
    """What all spellings of one name have in common."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", _SPACE.sub(" ", _INVISIBLE.sub("", name))).strip()


def unusual(names: list[str]) -> set[str]:
    """Those of `names` that differ from their visible part. Most lists have none, which is quick to see."""
    joined = "".join(names)
    if joined.isascii() or (joined.isprintable() and not _INVISIBLE.search(joined)):
        return set()
    return {name for name in names if visible_part(name) != name}


def _no_name(name: object) -> InputError:
    return InputError(
        f"A name is 1 to {MAX_NAME} characters of visible text without control codes, not {name!r:.60}."
    )
