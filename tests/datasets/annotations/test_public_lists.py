"""Lists in the forms of public data sets, with made-up content. Each is read right or clearly refused."""

import json

import pytest

from ocp_mmaction.datasets.annotations import read_set, read_sides
from ocp_mmaction.errors import InputError


@pytest.mark.parametrize("layout", ["{}", "train/{1}/{0}"])
def test_kinetics_clips_are_cut_already_and_share_their_videos_id(touch, write, layout):
    cuts = [("hopping", "-aBcD_1", 20), ("waving hand", "-aBcD_1", 50), ("waving hand", "0_x_7_8", 0)]
    names = [f"{video}_{start:06d}_{start + 10:06d}.mp4" for _, video, start in cuts]
    touch(*(layout.format(name, cut[0]) for name, cut in zip(names, cuts, strict=True)))
    lines = "".join(f"{label},{video},{start},{start + 10},train\n" for label, video, start in cuts)
    source = write(f"label,youtube_id,time_start,time_end,split\n{lines}", "list.csv")
    sides = read_sides(source)
    assert (sides.test, sides.train.classes) == (None, ("hopping", "waving hand"))
    found = [(clip.path.name, clip.label, clip.group) for clip in sides.train.clips]
    assert found == list(zip(names, [0, 1, 1], ["-aBcD_1", "-aBcD_1", "0_x_7_8"], strict=True))
    with pytest.raises(InputError, match="line 5: gone_000003_000013"):
        read_sides(write(source.read_text() + "hopping,gone,3,13,train\n", "list.csv"))


def test_something_somethings_captions_are_not_taken_for_its_classes(touch, write, stated):
    touch("20bn-something-something-v2/78.webm", "20bn-something-something-v2/42.webm", "labels/train.json")
    records = [
        dict(id="78", label="holding a pen", template="Holding [something]", placeholders=["a pen"]),
        dict(
            id="42", label="cup falling", template="[Something] falling, then rolling", placeholders=["cup"]
        ),
    ]
    source = write(json.dumps(records), "labels/train.json")
    with pytest.raises(InputError, match="could be 'label' or 'template'"):
        read_set(source)
    assert stated(read_set(source, label_column="template")) == {r["id"]: r["template"] for r in records}


@pytest.mark.parametrize(
    "text",
    [
        "34;Swiping Left\n5;No gesture\n12;Swiping Left\n",
        "video_id,label,frames,label_id,shape,format\n"
        + "".join(
            f'{n},{label},12,{k},"(100, 176)",JPEG\n'
            for n, label, k in [(34, "Swiping Left", 1), (5, "No gesture", 0), (12, "Swiping Left", 1)]
        ),
    ],
)
def test_jesters_numbered_frame_folders_are_found_beside_its_list(touch, write, stated, text):
    touch(*(f"20bn-jester-v1/{n}/00001.jpg" for n in (1, 5, 12, 34)))
    found = read_set(write(text, "jester-v1-train.csv"))
    assert stated(found) == {"34": "Swiping Left", "5": "No gesture", "12": "Swiping Left"}


def test_wlasls_nested_instances_give_sides_and_signers(touch, write, by_side):
    def instance(video, signer, split, end=-1):
        return dict(
            bbox=[3, 7, 85, 72], fps=25, frame_end=end, frame_start=1, instance_id=0, signer_id=signer,
            source="site", split=split, url=f"https://example.org/{video}.mp4", video_id=video,
        )  # fmt: skip

    touch(*(f"videos/0{n}.mp4" for n in range(1, 5)))
    glosses = [
        dict(gloss="book", instances=[instance("01", 7, "train"), instance("02", 8, "val")]),
        dict(gloss="drink", instances=[instance("03", 7, "train"), instance("04", 9, "test")]),
    ]
    sides = read_sides(write(json.dumps(glosses), "WLASL_v0.3.json"))
    assert by_side(sides) == [{"01": "book", "03": "drink"}, {"02": "book"}, {"04": "drink"}]
    assert [clip.group for clip in sides.train.clips] == ["7", "7"]
    glosses[0]["instances"][0]["frame_end"] = 60
    sides = read_sides(write(json.dumps(glosses), "WLASL_v0.3.json"))
    assert [clip.span for clip in sides.train.clips] == [(0, 60 / 25), (0, float("inf"))]


def test_moments_in_times_vote_counts_are_not_taken_for_labels(touch, write, stated):
    touch("training/bowling/a.mp4", "training/rising/b.mp4")
    source = write("bowling/a.mp4,bowling,4,0\nrising/b.mp4,rising,3,1\n", "trainingSet.csv")
    with pytest.raises(InputError, match=r"line 1: the label could be any of .*--label-column"):
        read_set(source)
    assert stated(read_set(source, label_column=2)) == {"a": "bowling", "b": "rising"}


def test_asl_citizens_lists_lie_beside_its_videos(touch, write, by_side):
    touch("videos/15-APPLE.mp4", "videos/9-SOCCER 2.mp4", "videos/3-APPLE.mp4", "splits/train.csv")
    header = "Participant ID,Video file,Gloss,ASL-LEX Code\n"
    train = write(f"{header}P1,15-APPLE.mp4,APPLE,A_03\nP1,9-SOCCER 2.mp4,SOCCER2,\n", "splits/train.csv")
    sides = read_sides(train, write(f"{header}P2,3-APPLE.mp4,APPLE,A_03\n", "splits/test.csv"))
    assert by_side(sides) == [{"15-APPLE": "APPLE", "9-SOCCER 2": "SOCCER2"}, None, {"3-APPLE": "APPLE"}]


def test_hugging_faces_metadata_lies_in_each_sides_folder(touch, write, by_side):
    touch("train/0001.mp4", "train/0002.mp4", "test/0001.mp4")
    train = write(
        'file_name,text,label\n0001.mp4,"He hops, twice",0\n0002.mp4,A wave,1\n', "train/metadata.csv"
    )
    test = write("file_name,text,label\n0001.mp4,She waves,1\n", "test/metadata.csv")
    assert by_side(read_sides(train, test)) == [{"0001": "0", "0002": "1"}, None, {"0001": "1"}]


@pytest.mark.parametrize(
    "text", ["v1,0902,0.077,0.151,0.283,0.811,80,1\n", "v1.mp4 10 50 3\nv1.mp4 60 90 1\n"]
)
def test_times_without_a_header_are_not_taken_for_labels(touch, write, text):
    touch("v1.mp4")
    with pytest.raises(InputError, match="line 1: the label could be any of"):
        read_set(write(text))


def test_times_in_the_recording_that_clips_came_from_are_no_obstacle(table, stated):
    cuts = [("a.mp4", "hop", "day1", 0, 5), ("b.mp4", "wave", "day1", 9, 12)]
    found = read_set(table("path,label,source_video,start,end", cuts))
    assert stated(found) == {"a": "hop", "b": "wave"} and {clip.group for clip in found.clips} == {"day1"}
