import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ocp_mmaction.datasets.feature_files import common_width, describe, is_feature_file, read_features
from ocp_mmaction.errors import InputError

VALUES = np.random.default_rng(0).standard_normal((6, 3)).round(4).astype(np.float32)


@pytest.fixture
def write(tmp_path):
    def save(text, name="a.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,", " ."]),
    header=st.sampled_from([None, ["x", "höhe (m)", "z, up"], [0, 1, 2]]),
    clock=st.sampled_from([None, "frame", "Time (s)", "Bild", ""]),
    above=st.sampled_from(["", "Walk 3, left foot\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([0, 1]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    write, marks, header, clock, above, encoding, ending, quoting
):
    times = (np.arange(6) / 30).round(3) if clock == "Time (s)" else range(6)
    table = pd.DataFrame(VALUES, pd.Index(times, name=clock), header)
    text = table.to_csv(
        sep=marks[0], decimal=marks[1], header=bool(header), index=clock is not None, quoting=quoting
    )
    path = write((above + text).replace("\n", ending), encoding=encoding)
    assert is_feature_file(path) and np.array_equal(read_features(path), VALUES)


def test_deeplabcuts_three_header_rows_and_its_index_are_left_out(write):
    columns = pd.MultiIndex.from_product(
        [["DLC_resnet50"], ["nose"], ["x", "y", "likelihood"]], names=["scorer", "bodyparts", "coords"]
    )
    assert np.array_equal(read_features(write(pd.DataFrame(VALUES, columns=columns).to_csv())), VALUES)


def test_labels_times_and_text_are_not_channels_and_are_named(write):
    table = pd.DataFrame(VALUES, columns=list("xyz"))
    table = table.assign(
        label=2, subject_id=7, sensor="wrist", taken=pd.date_range("2024", periods=6, freq="s")
    )
    path = write(table.to_csv(index=False))
    assert np.array_equal(read_features(path), VALUES)
    assert describe(path).endswith("columns left out: 'label', 'subject_id', 'sensor', 'taken'")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1.5\n2.5\n", [[1.5], [2.5]]),
        ("1,5;2,5;\n;;\n3;4;\n", [[1.5, 2.5], [3, 4]]),
        ("1.304,5;2,5\n1\xa0304,25;\u22124\n", [[1304.5, 2.5], [1304.25, -4]]),
        ('"1,304.5",2.5\n7,4\n', [[1304.5, 2.5], [7, 4]]),
        ("7,2\n5,9\n", [[7, 2], [5, 9]]),
        ("t,x,y\ns,m,m\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', [[5, 6], [7, 8]]),
        ("# x y\n  1.5e+00   2.0e+00\n -3.0e+00   4.0e+00\n", [[1.5, 2], [-3, 4]]),
    ],
)
def test_small_tables_by_hand(write, text, values):
    assert read_features(write(text)).tolist() == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n\n3,\n4,5\n", "line 4: column 'y' is empty"),
        ("1.5,2,o.3\n4,5,6\n7,8,9\n", "line 1: column 3 holds 'o.3'"),
        ("x,y\n1,2\nNaN,4\n", "line 3: column 'x'"),
        ("x;y\n1,234;5\n987;6\n", "line 2: the comma in '1,234'"),
        ("x;y\n1.234;5,5\n987;6\n", "decimals or thousands"),
        ("x\n1,5\n-2,25\n", "line 2: its commas could mark decimals"),
        ("frame,x\n0,1\n2,5\n1,3\n", "line 4: column 'frame' does not rise"),
        ("frame,joint,x\n0,0,1\n0,1,5\n1,0,3\n1,1,4\n", "line 3.*one row for each step"),
        ("x,y\n" + "1,2\n" * 70 + "1,2,3\n", "line 72: it has more cells"),
    ],
)
def test_a_bad_table_is_a_clip_that_is_refused_by_line(write, text, cause):
    path = write(text)
    assert is_feature_file(path)
    with pytest.raises(InputError, match=cause):
        read_features(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "path,label\na.mp4,0\nb.mp4,1\n"),
        ("a.csv", "a.npy,0\nb.npy,1\n"),
        ("a.csv", "clip,hop,sit,run,wave\na,0,1,0,0\nb,1,0,0,1\n"),
        ("a.csv", "video,start,end,label\na.mp4,0.5,1,hop\na.mp4,2,3,hop\n"),
        ("a.csv", "id,label\n17,0\n23,1\n"),
        ("a.csv", "path,weight\n" + "".join(f"{row // 30}.mp4,{row}\n" for row in range(90))),
        ("labels.csv", "17,0\n23,1\n"),
        ("a.tsv", ""),
    ],
)
def test_a_list_is_not_features(write, name, text):
    assert not is_feature_file(write(text, name))


def test_columns_in_another_order_are_refused(write):
    with pytest.raises(InputError, match=r"b\.csv has its columns in another order: channel 1 is .y."):
        common_width([write("x,y\n5,2\n3,4\n"), write("y,x\n5,2\n3,4\n", "b.csv")])


def test_a_table_that_was_read_before_gives_what_it_holds_now(write):
    read_features(path := write("5,2\n3,4\n"))[:] = 0
    assert read_features(path).tolist() == [[5, 2], [3, 4]]
    assert read_features(write("5,2\n3,44\n")).tolist() == [[5, 2], [3, 44]]


@pytest.mark.parametrize("header", ["gloss", "Klasse", "activity_code", "signer_id", "y"])
def test_a_label_under_any_header_that_a_list_could_have_is_no_channel(write, header):
    path = write(f"ax,ay,{header}\n0.5,0.1,3\n0.2,0.7,3\n", "a.txt")
    np.testing.assert_allclose(read_features(path), [[0.5, 0.1], [0.2, 0.7]])


@pytest.mark.parametrize("text", ["x,y\n0.5,3\n0.2,3\n", "speed,motion\n0.5,3\n0.2,4\n"])
def test_a_channel_may_be_headed_like_a_label(write, text):
    assert read_features(write(text)).shape == (2, 2)
