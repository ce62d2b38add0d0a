"""What a column's header says that it holds."""

import re
import unicodedata
from enum import Enum
from functools import lru_cache


def _any_of(words: str, ending: str = "") -> str:
    return f"({'|'.join(words.split())})({ending})?"


_ID = "ids?|idx|index|number|num|nr|no|code"
_OF = "video|clip|action|activity|gesture|sign|true|gt|groundtruth|class|target|behaviou?r"
_OFFSET = "time|timestamp|t|frame|f|sec|second|seconds|s|ms|msec|idx|index|pts|sample"


class Role(Enum):
    """A kind of column, with its headers as `squeezed` spells them. The first fit counts."""

    NAME = _any_of("label class category action activity", "") + "(names?|text|str)"
    LABEL = (
        f"({_OF})?"
        + _any_of("label class category categorie action activity activitie target tag")
        + (f"(s|es)?({_ID})?|template")
    )
    # These give way to a column headed "label" or "class".
    TOPIC = _any_of(
        "gesture gloss sign word behaviou?r exercise emotion expression move movement motion event pose "
        "posture stroke sport verb noun annotation groundtruth gt y klasse classe clase etiquette etiqueta",
        f"s|name|type|class|{_ID}",
    )
    PERSON = (
        _any_of(
            "subject subj sub participant signer actor speaker user patient person people performer individual "
            "volunteer player athlete driver dancer student child infant baby surgeon operator worker talker "
            "wearer identity animal mouse rat monkey cow pig horse dog bird fish fly proband teilnehmer sujet "
            "sujeto participante",
            f"s|name|{_ID}",
        )
        + "|pid|sid|uid"
    )
    GROUP = _any_of("group sourcevideo", f"name|{_ID}")
    # What a clip was cut from.
    RECORDING = (
        _any_of(
            "(source|src|original|orig|parent)(video|file|recording|clip) youtube yt recording movie film",
            f"name|{_ID}",
        )
        + f"|(video|vid)({_ID})"
    )
    OCCASION = _any_of("session sess source observation visit episode match game", f"name|{_ID}")
    SPLIT = "(data|dataset|official|traintest|trainvaltest)?(split|subset|partition)(name|type)?"
    START = f"(clip|segment|action|event)?({_OFFSET})?(start|begin|onset|from|debut|anfang)({_OFFSET}){{0,2}}"
    END = f"(clip|segment|action|event)?({_OFFSET})?(end|stop|offset|to|fin|ende)({_OFFSET}){{0,2}}"
    MOMENT = "segments?|timestamps?|times?|(time|frame)?(range|span|interval)s?|times(ec)?"
    PATH = "(video|vid|clip|media|features?|rel|relative|full|frames?)?(file|dir|folder)?(path|name|id)?|key"
    # Never taken for the label unasked.
    DETAIL = _any_of(
        "notes? comments? remarks? description caption url link date duration length fps width height size "
        "(n|num|total)?frames framecount k?fold cv cvfold camera cam view take trial repetition rep age sex "
        "gender annotator rater score confidence weight format shape resolution index idx no nr row "
        r"unnamed\d*",
        "s|sec|seconds|ms|id",
    )


_PATTERNS = {role: re.compile(role.value) for role in Role}
LABELS = (Role.NAME, Role.LABEL, Role.TOPIC)
SOURCES = (Role.PERSON, Role.GROUP, Role.RECORDING, Role.OCCASION)  # the widest first


def squeezed(header: str) -> str:
    """The header in lower case, without accents, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", header).casefold())


@lru_cache(maxsize=4096)
def role_of(header: str) -> Role | None:
    """What the header names, if it is a usual one. Of "meta.signer", the last part counts."""
    for text in (header, header.rpartition(".")[2], re.sub(r"\s*[(\[].*", "", header)):
        for role, pattern in _PATTERNS.items():
            if squeezed(text) and pattern.fullmatch(squeezed(text)):
                return role
    return None


def is_plural(header: str) -> bool:
    """Whether the header announces several labels, as "tags" and "class_ids" do."""
    return bool(re.search(r"(?<!s)s$|indices$", squeezed(header))) and role_of(header) in LABELS
