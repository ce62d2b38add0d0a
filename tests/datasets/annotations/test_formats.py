import json

import openpyxl
import pandas as pd
import pytest

from ocp_mmaction.datasets.annotations import read_set, read_sides
from ocp_mmaction.errors import InputError

ROWS = [(f"café{n}.npy", ["sauté", "réveil"][n % 2]) for n in range(12)]
EXPECTED = {name.removesuffix(".npy"): label for name, label in ROWS}
RECORDS = [dict(file_name=name, label=label) for name, label in ROWS]


@pytest.fixture(autouse=True)
def clips(touch):
    touch(*dict(ROWS))


@pytest.fixture
def workbook(tmp_path):
    def save(merge=(), **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merge:
                sheet.merge_cells(cells)
        book.save(tmp_path / "list.xlsx")
        return tmp_path / "list.xlsx"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_excels_text_files_are_read(tmp_path, stated, encoding, separator):
    text = "".join(separator.join(row) + "\r\n" for row in [("file", "label"), *ROWS])
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    assert stated(read_set(tmp_path / "list.txt")) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        RECORDS,
        ROWS,
        dict(ROWS),
        {name: dict(label=label) for name, label in ROWS},
        dict(version="1.0", classes=["réveil", "sauté"], data=RECORDS),
        dict(database={name: dict(annotations=dict(label=label)) for name, label in ROWS}),
        [dict(video=dict(path=name, fps=30), labels=[label]) for name, label in ROWS],
        [
            dict(label=label, clips=[dict(file=n) for n, k in ROWS if k == label])
            for label in ("sauté", "réveil")
        ],
    ],
)
def test_json_is_read_in_its_usual_shapes(write, stated, content):
    assert stated(read_set(write(json.dumps(content, indent=1), "list.json"))) == EXPECTED


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("list.json", lambda frame, path: frame.to_json(path)),
        ("list.json", lambda frame, path: frame.to_json(path, orient="index")),
        ("list.json", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("metadata.JSONL", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("list.xlsx", lambda frame, path: frame.to_excel(path, startrow=2)),
        ("list.csv", lambda frame, path: frame.to_csv(path)),
    ],
)
def test_what_pandas_saves_is_read(tmp_path, stated, name, save):
    save(pd.DataFrame(RECORDS), tmp_path / name)
    assert stated(read_set(tmp_path / name)) == EXPECTED


def test_one_line_of_json_is_one_clip(write, stated):
    assert stated(read_set(write(json.dumps(RECORDS[0]), "list.jsonl"))) == {"café0": "sauté"}


def test_sheets_and_keys_may_name_the_sides(write, workbook, by_side):
    expected = [dict(list(EXPECTED.items())[:8]), None, dict(list(EXPECTED.items())[8:])]
    book = workbook(About=[["Filmed in May"]], Train=ROWS[:8], Test=ROWS[8:])
    assert by_side(read_sides(book)) == expected
    assert "Left out, as naming no clips: 'Sheet', 'About' in list.xlsx" in read_sides(book).understood
    text = json.dumps(dict(train=RECORDS[:8], test=RECORDS[8:]))
    assert by_side(read_sides(write(text, "list.json"))) == expected


def test_two_sheets_of_clips_are_both_named(workbook):
    with pytest.raises(InputError, match="could be 'May' or 'June'"):
        read_set(workbook(May=ROWS[:8], June=ROWS[8:]))


def test_a_merged_cell_holds_for_all_its_rows(workbook):
    rows = [("file", "label", "subject"), *((*row, n // 6 + 1) for n, row in enumerate(ROWS))]
    found = read_set(workbook(merge=["C2:C7", "C8:C13"], Clips=rows))
    assert [clip.group for clip in found.clips] == ["1"] * 6 + ["2"] * 6


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", '{"file": "café0.npy", "label": 0}\n\n{"file": \'x\'}\n', "line 3: this is not JSON"),
        ("a.jsonl", '{"file": "café0.npy", "label": 0}\n\n{"file": "café1.npy"}\n', "line 3: .* no label"),
        ("a.json", '[{"file": "café0.npy", "label": 0}, 7]', "record 2: 7 is not a record"),
        ("a.json", "[]", "is empty"),
        ("a.json", "{}", "is empty"),
        ("a.json", '{"sauté": ["café0", "café2"]}', "neither this line"),
        ("a.xlsx", "café0.npy,0", "cannot be read as a workbook"),
        ("a.xls", "", "Save it as CSV"),
    ],
)
def test_a_broken_file_is_named_with_its_line(write, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_set(write(text, name))


def test_json_may_list_files_under_their_classes_or_sides(touch, write, by_side):
    touch("hop/a.mp4", "wave/b.mp4", "hop/c.mp4")
    by_class = write('{"x": ["hop/a.mp4", "hop/c.mp4"], "y": ["wave/b.mp4"]}', "classes.json")
    assert by_side(read_sides(by_class)) == [{"a": "x", "c": "x", "b": "y"}, None, None]
    sided = write('{"train": ["hop/a.mp4", "wave/b.mp4"], "test": ["hop/c.mp4"]}', "sides.json")
    assert by_side(read_sides(sided)) == [{"a": "hop", "b": "wave"}, None, {"c": "hop"}]


def saved_as(path, encoding, names):
    lines = [f"clip{n}.npy,{names[n % 2]}\r\n" for n in range(6)]
    path.write_bytes("".join(["file,label\r\n", *lines]).encode(encoding))
    return path


@pytest.mark.parametrize(
    ("encoding", "names"), [("gbk", "坐下 站起"), ("gbk", "走 跑"), ("cp1251", "сидеть бежать")]
)
def test_a_list_in_another_scripts_encoding_is_refused_and_not_garbled(tmp_path, encoding, names):
    with pytest.raises(InputError, match=r"another encoding.* Save the list as UTF-8"):
        read_set(saved_as(tmp_path / "list.csv", encoding, names.split()))


@pytest.mark.parametrize("names", ["Füße Gesäß", "hyppää päällä", "180° 90°", "niño él", "correr flexão"])
def test_western_names_are_not_taken_for_another_script(tmp_path, touch, names):
    touch(*(f"clip{n}.npy" for n in range(6)))
    assert read_set(saved_as(tmp_path / "list.csv", "cp1252", names.split())).classes == tuple(names.split())
