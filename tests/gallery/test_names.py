"""Names that look the same are one name."""

import pytest

from pyprivface.errors import InputError

INVISIBLE = "\u200b\u200c\u200d\u200e\u202e\u2060\ufeff\xad\ufe0f\u034f\u3164\u2800\U000e0041"


def test_invisible_characters_make_no_second_person(gallery, faces):
    ada = faces()
    spellings = [f"{mark}Ada{mark} L{mark}" for mark in INVISIBLE] + ["Ada\xa0L", "Ada L"]
    gallery.enroll_many(spellings, faces(len(spellings), like=ada))
    assert [person.name for person in gallery.people()] == ["Ada L"]
    assert all(gallery.verify(name, ada).name == "Ada L" and name in gallery for name in spellings)
    assert gallery.forget(spellings[3]) == len(spellings)
    assert all(map(gallery.was_erased, spellings))


def test_a_name_of_nothing_visible_is_refused(gallery, faces):
    for name in *INVISIBLE, INVISIBLE, " \u200b \xa0":
        with pytest.raises(InputError, match="visible text"):
            gallery.enroll(name, faces())
    assert len(gallery) == 0


@pytest.mark.parametrize(
    ("name", "plain"),
    [("می\u200cشد", "میشد"), ("👩\u200d🔬", "👩🔬"), ("葛\U000e0100城\u3000一", "葛城 一")],
)
def test_marks_that_shape_a_script_are_kept_but_tell_nobody_apart(gallery, reopen, faces, name, plain):
    gallery.enroll(name, face := faces())
    with reopen() as again:
        again.enroll(plain, faces(like=face))
    assert [(person.name, person.signatures) for person in gallery.people()] == [(name, 2)]
    assert gallery.forget(plain) == 2 and name not in gallery
