from pathlib import Path

import pytest

from ocp_mmaction.datasets.annotations import Clip
from ocp_mmaction.datasets.sources import find_sources

MOVES = ["hop", "wave"]


def found(paths):
    """The class of a path is the first of `MOVES` that it holds."""
    clips = [Clip(Path("/d", path), (0 if "hop" in path else 1,), f"/d/{path}") for path in paths]
    return find_sources(clips, {clip.path: str(clip.path) for clip in clips}, {})


def partition(keys):
    first = {}
    return [first.setdefault(key, row) for row, key in enumerate(keys)]


def sources(paths):
    return partition(clip.group for clip in found(paths).clips)


def drawn(form):
    """Three names, numbered k, for each of eight sources, numbered i."""
    forms = [form] * 3 if isinstance(form, str) else form
    return [
        forms[k].format(
            i=i, k=k, m=MOVES[i % 2], mk=MOVES[k % 2], n=3 * i + k, half=i // 2, a=10 * k, b=10 * k + 10,
            letter="ABC"[k], who=["anna", "ben", "cleo", "dan", "eve", "finn", "gus", "hal"][i],
        )
        for i in range(8)
        for k in range(3)
    ]  # fmt: skip


@pytest.mark.parametrize(
    "form",
    [
        "{m}/{m}{i:03d}_x264__{k}.npy",
        "{m}/rec{i:03d}_part{k}.npy",
        "{m}/rec{half}_part{k}.npy",
        "{mk}/Rec {i} - Segment {k}.mp4",
        "{m}/{who}Chunk{k}.mp4",
        "{m}/{who}.part{k}.mp4.pkl",
        "{m}/rec{i}/seg_{k}.npy",
        "{m}/{i}_part{letter}.mp4",
        "rec{i}_cut{k}_{mk}.npy",
        "{m}/video{i}_clip{k}.mp4",
        "{m}/video{i}-Scene-00{k}.mp4",
        "{m}/{m}_{i}_crop_{k}.npy",
        "{m}/crop{k}_{i}.npy",
        "{m}/take{i}_aug{k}.npy",
        "{m}/take{i}_cam{k}.mp4",
        "{m}/cam{letter}_take{i}.mp4",
        "{m}/event{i}/camera_{k}.mp4",
        "view{k}/{m}/trial{i}.mp4",
        "{mk}/-aBcDeFgH_{i}_{a:06d}_{b:06d}.mp4",
        "{mk}/x9Qz-Lm2Ab{i}_{a}.mp4",
        "{m}/{who}_{a}.5-{b}.0.mp4",
        "{m}/{who}_00-01-{a:02d}_00-01-{b:02d}.mp4",
        "{m}/rec{i}_start{a}_end{b}.mp4",
        "{m}/rec{i}_{a}s-{b}s.mp4",
        "{mk}/S00{k}C001P00{i}R001A001_rgb.avi",
        "{mk}/subject{i:02d}_take{k}.npy",
        "{mk}/person{i:02d}_{mk}_d{k}_uncomp.avi",
        "{mk}/sub-{i:02d}_ses-{k}.npy",
        "{mk}/Participant {i}/{k}.npy",
        "{mk}/a1_s{i}_t{k}.npy",
        "{mk}/P{i:02d}_{n}.npy",
        "{mk}/session{i}_{n}.npy",
        "{mk}/cow{i}_{n}.npy",
        "{mk}/Proband{i}_{n}.npy",
        "{mk}/Pt{i:03d}_rep{k}.npy",
        "{mk}/P{i:02d}{mk}{k}.npy",
        "{m}/GH0{k}{i:04d}.MP4",
        "{m}/IMG_{i:04d}_clip{k}.mov",
        "{m}/vid{i}_sub{k}.mp4",
        "{m}/vid{i}_{a}s.mp4",
        "{m}/game{i}_rally{k}.mp4",
        "{m}/c{i}_mp4.rf.{n:032x}.mp4",
        ("{m}/c{i}.npy", "{m}/c{i}_speed0.9.npy", "{m}/aug_0_c{i}.npy"),
        ("{m}/{i}.npy", "{m}/{i}_gespiegelt.npy", "{m}/{i}_elastic_2.npy"),
        ("{m}/{who}.mp4", "{m}/{who} (copy).mp4", "{m}/{who} - Copy (2).mp4"),
        ("{m}/c{i}.mp4", "{m}/Copy of c{i}.mp4", "{m}/c{i} copy 2.mp4"),
        ("{m}/{i}.npy", "{m}/{i}_flip.npy", "{m}/flipped_{i}.npy"),
        ("{m}/c{i}.mp4", "{m}/c{i}.avi", "{m}/c{i}_720p.mp4"),
        ("{m}/c{i}_front.mp4", "{m}/c{i}_side.mp4", "{m}/c{i}_top_view.mp4"),
        ("{m}/c{i}.mp4", "{m}/c{i}_part1.mp4", "{m}/c{i}_part2_hflip.mp4"),
        ("original/{m}/c{i}.mp4", "mirrored/{m}/c{i}.mp4", "aug/{m}/c{i}.mp4"),
    ],
    ids=str,
)
def test_names_of_one_recording_or_person_are_one_source(form):
    assert sources(drawn(form)) == partition(n // 3 for n in range(24))


@pytest.mark.parametrize(
    "form",
    [
        "{m}/take{n}.mp4",
        "{m}/clip_{n:03d}.mp4",
        "{m}/IMG_{n:04d}.MOV",
        "{m}/{m}_{n}.npy",
        "{m}_{n}.npy",
        "{m}/{half}{k}.npy",
        "{m}/{m} ({n}).mp4",
        "{m}/s{half}{k}.npy",
        "{m}/cam1_{n:04d}.mp4",
        "{m}/cam{k}_{i:04d}.mp4",
        "{m}/cam{k}/{i:04d}.mp4",
        "{m}/{m}_segment_{n}.mp4",
        "{m}_part{n}.mp4",
        "{m}/chunk{n}.npy",
        "{m}/part1_{n}.npy",
        "{m}/aug_{n}.npy",
        "{m}/{m}__{n}.npy",
        "{m}/{m}_0_{n}.mp4",
        "{m}/VID_20240101_12{n:04d}.mp4",
        "{m}/lab_2024_01_{n}.mp4",
        "{m}/subject01_take{n}.npy",
        "{m}/rec{i}_{k}.npy",
        "{m}/WaveHello0{i}_{k}.npy",
        "{m}/department{i}_{k}.npy",
    ],
)
def test_names_that_differ_by_a_counter_are_not_enough(form):
    assert sources(drawn(form)) == list(range(24))


def test_a_class_may_be_named_like_a_mark():
    paths = [f"{move}/day1_{move}{n}.mp4" for move in ("hop", "cut") for n in range(3)]
    assert sources(paths) == sources([path.replace("cut", "flip") for path in paths]) == list(range(6))


def test_people_who_are_the_classes_are_not_sources_and_the_user_is_told():
    result = found([f"{move}/person{n}_{take}.mp4" for n, move in enumerate(MOVES) for take in range(3)])
    assert len({clip.group for clip in result.clips}) == 6
    assert "nothing about new subjects" in result.understood[-1]


def test_a_source_is_named_after_what_its_clips_share():
    assert found(drawn("{m}/rec{i:03d}_part{k}.npy")).clips[3].group == "rec001"
    assert found(drawn("{mk}/Subject_{i:02d}_{k}.npy")).clips[3].group == "subject1"


def test_an_animal_in_a_class_name_hides_no_person():
    paths = [f"{move}/s{n}_{move}_{n + 1}.mp4" for move in ("hop_dog", "wave") for n in range(4)]
    assert sources(paths) == [0, 1, 2, 3] * 2
