"""What annotation tools and sets of long recordings save, with made-up content."""

import json

import pytest

from ocp_mmaction.datasets.annotations import read_set, read_sides
from ocp_mmaction.errors import InputError

EVENTS = [("v1", 0.2, 0.9, "groom"), ("v1", 1.2, 2.0, "rear"), ("v2", 0.4, 1.0, "rear")]
BORIS_8 = (
    "Observation id,Observation date,Description,Observation type,Source,Time offset (s),Coding duration,"
    "Media duration (s),FPS (frame/s),Subject,Behavior,Behavioral category,Behavior type,"
)


def boris(columns, rows, offset=0):
    lines = [
        f"o{v},2024-03-01 10:00:00,,Media file(s),Player #1: C:/lab/{v}.mp4,{offset},1.8,3.0,25.0,"
        f"No focal subject,{label},care,{rest.format(f'C:/lab/{v}.mp4')}"
        for v, label, rest in rows
    ]
    return "\n".join([BORIS_8 + columns, *lines])


def aggregated(offset=0):
    rows = [
        (v, name, f"STATE,{a + offset:.3f},{b + offset:.3f},{b - a:.3f},{{}},NA,NA")
        for v, a, b, name in EVENTS
    ]
    columns = "Start (s),Stop (s),Duration (s),Media file name,Image index start,Image index stop"
    return boris(columns, [*rows, ("v2", "squeak", "POINT,12.000,12.000,NA,{},NA,NA")], offset)


def tabular(events=EVENTS):
    rows = [
        (v, name, f"{word},{t},{{}},NA")
        for v, a, b, name in events
        for word, t in [("START", a), ("STOP", b)]
    ]
    return boris("Time,Media file name,Image index", rows)


def elan(line, header=""):
    return header + "".join(line.format(v=v, a=a, b=b, d=b - a, name=name) + "\n" for v, a, b, name in EVENTS)


def studio(link, region):
    results = {v: [dict(value=region(*rest)) for w, *rest in EVENTS if w == v] for v in ("v1", "v2")}
    skipped = dict(was_cancelled=True, result=[dict(value=region(2, 3, "wrong"))])
    tasks = [
        dict(data=dict(video=link.format(v)), annotations=[dict(result=results[v]), skipped]) for v in results
    ]
    return json.dumps([*tasks, dict(data=dict(video=link.format("not_done")), annotations=[])])


def frames(start, end, name):
    return dict(ranges=[dict(start=round(10 * start) + 1, end=round(10 * end))], timelinelabels=[name])


def ranges_of(video, form):
    return [form(*rest) for v, *rest in EVENTS if v == video]


EXPORTS = {
    "boris aggregated.csv": aggregated(),
    "boris with an offset.csv": aggregated(offset=10),
    "boris tabular.csv": tabular(),
    "elan.txt": elan(
        "Gesture\t\t00:00:0{a:.3f}\t{a}\t00:00:0{b:.3f}\t{b}\t00:00:0{d:.3f}\t{d:.3f}\t{name}\t{v}.eaf\tC:\\x\\{v}.eaf"
    ),
    "elan in seconds.txt": elan("Gesture\t{a}\t{b}\t{name}\t{v}.eaf"),
    "elan by tiers.txt": elan(
        "00:00:0{a:.3f}\t{a}\t00:00:0{b:.3f}\t{b}\t{name}\t{v}.eaf\t/x/{v}.eaf",
        "Begin Time - hh:mm:ss.ms\tBegin Time - ss.msec\tEnd Time - hh:mm:ss.ms\tEnd Time - ss.msec\t"
        "Hands\tFile\tFile Path\n",
    ),
    "charades.csv": "id,scene,actions,length\nv1,Hall,groom 0.20 0.90;rear 1.20 2.00,3.1\n"
    "v2,Hall,rear 0.40 1.00,2.9\nv3,Hall,,3\n",
    "by file.json": json.dumps(
        {
            f"{v}.mp4": ranges_of(v, lambda a, b, name: dict(start=a, end=b, label=name))
            for v in ("v1", "v2", "v3")
        }
    ),
    "studio frames.json": studio("/data/upload/3/0a1b2c3d-{}.mp4", frames),
    "studio sound.json": studio(
        "/data/local-files/?d=my%20lab/videos/{}.mp4", lambda a, b, name: dict(start=a, end=b, labels=[name])
    ),
    "studio min frames.json": json.dumps(
        [
            dict(
                id=n,
                annotation_id=n,
                annotator=1,
                video=f"s3://lab/{v}.mp4",
                videoLabels=ranges_of(v, frames),
            )
            for n, v in enumerate(["v1", "v2"])
        ]
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_tools_export_gives_the_same_segments(touch, write, spans, name):
    touch("videos/v1.mp4", "videos/v2.mp4")
    found = read_set(write(EXPORTS[name], name), label_fps=10 if "frames" in name else None)
    assert spans(found) == EVENTS
    assert len({clip.group for clip in found.clips}) == 2


@pytest.mark.parametrize("name", [name for name in EXPORTS if not name.endswith(".json")])
def test_a_title_above_an_export_changes_nothing(touch, write, spans, name):
    touch("v1.mp4", "v2.mp4")
    assert spans(read_set(write("My study\n\n" + EXPORTS[name], name))) == EVENTS


def test_a_range_that_label_studio_cannot_have_written_is_named(write):
    tasks = [dict(id=7, annotation_id=1, video="v1.mp4", box=[dict(timelinelabels=["groom"])])]
    with pytest.raises(InputError, match="task 7 is not as Label Studio writes it"):
        read_set(write(json.dumps(tasks), "export.json"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tabular().rpartition("\n")[0], "line 6: 'rear' starts, but never stops"),
        (tabular().replace("START", "STOP", 1), "line 2: this is no START"),
        (aggregated().replace("ov2", "ov1"), "line 4: the observation has several media files"),
    ],
)
def test_boris_events_that_cannot_be_placed_are_refused(touch, write, text, message):
    touch("v1.mp4", "v2.mp4")
    with pytest.raises(InputError, match=message):
        read_set(write(text))


@pytest.mark.parametrize(
    "text",
    [
        "Observation id,o1\n\nMedia file(s)\n\nPlayer #1,/lab/v1.mp4\n\nTime offset (s),0.0\n\n"
        "Time,Media file path,Total length,FPS,Subject,Behavior,Behavioral category,Comment,Status\n"
        + "".join(
            f"{time},/lab/v1.mp4,3.0,25.0,,{name},,,{word}\n"
            for _, a, b, name in EVENTS[:2]
            for word, time in [("START", a), ("STOP", b)]
        ),
        "Gesture\tAnna\t0.2\t0.9\t0.7\tgroom\nGesture\tAnna\t1.2\t2.0\t0.8\trear\n",
        "start,end,label\n0.2,0.9,groom\n1.2,2,rear\n",
        "Scored by Anna\nv1.mp4\nstart,end,label\n0.2,0.9,groom\n1.2,2,rear\n",
    ],
    ids=["boris 7", "elan", "plain", "titles"],
)
def test_a_table_of_one_recording_may_be_named_after_it(touch, write, spans, text):
    touch("v1.mp4", "v2.mp4")
    assert spans(read_set(write(text, "v1.txt"))) == EVENTS[:2]


def test_a_folder_of_elans_own_files_is_a_list(tmp_path, touch, write, spans):
    touch("v1.mp4", "v2.mp4")
    for video, origin in [("v1", 0), ("v2", 100)]:
        times = [
            round(1000 * time) - origin for pair in ranges_of(video, lambda *row: row[:2]) for time in pair
        ]
        slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{ms}"/>' for n, ms in enumerate(times))
        annotations = "".join(
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t{2 * n}" '
            f'TIME_SLOT_REF2="t{2 * n + 1}"><ANNOTATION_VALUE>{name}</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            for n, name in enumerate(ranges_of(video, lambda *row: row[2]))
        )
        write(
            f'<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/lab/{video}.mp4" '
            f'TIME_ORIGIN="{origin}"/></HEADER><TIME_ORDER>{slots}</TIME_ORDER>'
            f'<TIER TIER_ID="hands" PARTICIPANT="Anna">{annotations}</TIER></ANNOTATION_DOCUMENT>',
            f"session of {video}.eaf",
        )
    found = read_set(tmp_path)
    assert spans(found) == EVENTS and {clip.group for clip in found.clips} == {"Anna"}
    with pytest.raises(InputError, match=r"cut\.eaf is not ELAN's XML"):
        read_set(write("<ANNOTATION_DOCUMENT><HEA", "cut.eaf"))


def test_activitynets_videos_keep_their_sides_and_those_without_labels_are_left_out(touch, write, spans):
    touch("videos/v_v1.mp4", "videos/v_v2.mkv")
    database = {
        v: dict(
            subset=subset,
            duration=3.0,
            url=f"https://example.org/watch?v={v}",
            annotations=ranges_of(v, lambda a, b, name: dict(segment=[a, b], label=name)),
        )
        for v, subset in [("v1", "training"), ("v2", "validation"), ("v3", "testing")]
    }
    content = dict(version="1.3", taxonomy=[dict(nodeName="groom", nodeId=1)], database=database)
    sides = read_sides(write(json.dumps(content), "activity_net.json"))
    assert spans(sides.train) + spans(sides.val) == [(f"v_{v}", *rest) for v, *rest in EVENTS]
    assert len(sides.val.clips) == 1 and sides.test is None


def test_epic_kitchens_is_read_by_its_clock_times_once_the_label_is_chosen(touch, write, spans):
    touch("P01/videos/P01_01.MP4", "P02/videos/P02_03.MP4")
    source = write(
        "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,"
        "stop_frame,narration,verb,verb_class,noun,noun_class,all_nouns,all_noun_classes\n"
        "P01_01_0,P01,P01_01,00:00:01.089,00:00:00.14,00:00:03.37,8,202,open it,open,3,door,3,['door'],[3]\n"
        "P01_01_1,P01,P01_01,00:00:02.629,00:00:04.37,00:01:06.17,262,3970,take,take,0,cup,13,['cup'],[13]\n"
        "P02_03_0,P02,P02_03,,00:00:01.00,00:00:02.00,60,120,open cup,open,3,cup,13,['cup'],[13]\n",
        "EPIC_100_train.csv",
    )
    with pytest.raises(InputError, match="could be 'verb' or"):
        read_set(source)
    found = read_set(source, label_column="verb")
    assert spans(found) == [
        ("P01_01", 0.14, 3.37, "open"),
        ("P01_01", 4.37, 66.17, "take"),
        ("P02_03", 1, 2, "open"),
    ]
    assert [clip.group for clip in found.clips] == ["P01", "P01", "P02"]


def test_label_studios_choices_label_whole_clips(touch, write, stated):
    touch("a.mp4", "b.mp4")
    tasks = [
        dict(
            data=dict(video=f"/data/upload/1/00ff00ff-{v}.mp4"),
            annotations=[dict(result=[dict(value=value)])],
        )
        for v, value in [("a", dict(choices=["hop"])), ("b", dict(choices=["sit"]))]
    ]
    assert stated(read_set(write(json.dumps(tasks), "export.json"))) == {"a": "hop", "b": "sit"}


def test_elans_tiers_without_times_are_columns_beside_the_annotations_that_they_depend_on(
    touch, write, spans
):
    def tier(name, kind, attributes, value):
        inner = f"<{kind} {attributes}><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{kind}>"
        return f'<TIER TIER_ID="{name}"><ANNOTATION>{inner}</ANNOTATION></TIER>'

    touch("v1.mp4")
    text = (
        '<ANNOTATION_DOCUMENT><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="200"/>'
        '<TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="900"/></TIME_ORDER>'
        + tier(
            "hands",
            "ALIGNABLE_ANNOTATION",
            'ANNOTATION_ID="a" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2"',
            "groom",
        )
        + tier("side", "REF_ANNOTATION", 'ANNOTATION_ID="c" ANNOTATION_REF="b"', "left")
        + tier("part@Anna", "REF_ANNOTATION", 'ANNOTATION_ID="b" ANNOTATION_REF="a"', "face")
        + "</ANNOTATION_DOCUMENT>"
    )
    found = read_set(source := write(text, "v1.eaf"))
    assert spans(found) == EVENTS[:1]
    assert "'side', 'part'" in next(line for line in found.understood if line.startswith("Columns left out"))
    assert spans(read_set(source, label_column="side")) == [("v1", 0.2, 0.9, "left")]
    with pytest.raises(InputError, match="depends on itself"):
        read_set(write(text.replace('REF="a"', 'REF="c"'), "v1.eaf"))
