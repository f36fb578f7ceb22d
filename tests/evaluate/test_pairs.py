import pytest

from pyprivface import PrivFaceError
from pyprivface.evaluate import Pairs

TEXT = "2\t1\nAda\t1\t2\nAda\t1\tJosé\t10\nJosé\t1\t10\nAda\t3\tJosé\t1\n"


@pytest.fixture
def photos(tmp_path):
    for name in "Ada/Ada_0001.jpg", "Ada/Ada_0002.png", "Ada/Ada_0003.jpg", "José/1.png", "José/10.png":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def read(photos, text):
    (photos / "pairs.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Pairs.read(photos / "pairs.txt", photos)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n") + "\r\n",
        TEXT.replace("\t", "  "),
        TEXT.replace("\n", "\t\n\n"),
        TEXT.replace("é", "e\u0301").replace("\t3", "\t0003"),
    ],
)
def test_lfw_pairs_as_people_save_them(photos, text):
    pairs = read(photos, text)
    assert [
        (pairs.paths[a].stem, pairs.paths[b].stem) for a, b in zip(pairs.first, pairs.second, strict=True)
    ] == [
        ("Ada_0001", "Ada_0002"),
        ("Ada_0001", "10"),
        ("1", "10"),
        ("Ada_0003", "1"),
    ]
    assert pairs.same.tolist() == [True, False, True, False] and pairs.folds.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.rpartition("Ada")[0], "announces 4 pairs but has 3"),
        (TEXT.replace("\t3", "\t4"), "line 5: .* no photo '4' of 'Ada'"),
        ("Ada,1,2\n", "line 1: write NAME"),
        ("Ada\t1\t2\n", "pairs of one person"),
        ("", "pairs of one person"),
        (TEXT.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(photos, text, cause):
    with pytest.raises(PrivFaceError, match=cause):
        read(photos, text)


def test_a_folder_gives_as_many_distinct_pairs_of_each_kind(photos):
    pairs = Pairs.from_folder(photos)
    named = {
        frozenset([pairs.paths[a], pairs.paths[b]]) for a, b in zip(pairs.first, pairs.second, strict=True)
    }
    assert len(named) == len(pairs.first) == 8 and {len(pair) for pair in named} == {2}
    assert sum(len({path.parent for path in pair}) == 1 for pair in named) == pairs.same.sum() == 4
