"""What a column's header says that it holds."""

import re
import unicodedata
from enum import Enum
from functools import lru_cache


def _any_of(words: str) -> str:
    return f"({'|'.join(words.split())})"


_ID = _any_of("ids? idx index number num nr no code")
_CLASS = _any_of("label class category categorie action activity activitie target tag")
_WHOSE = _any_of("video clip action activity gesture sign behaviou?r true gt groundtruth class target")
_TOPIC = _any_of("""
    gesture gloss sign word behaviou?r exercise emotion expression move movement motion event pose posture
    stroke sport verb noun annotation groundtruth gt y klasse classe clase etiquette etiqueta
""")
_PERSON = _any_of("""
    subject subj sub participant signer actor speaker user patient person people performer individual
    volunteer player athlete driver dancer student child infant baby surgeon operator worker talker wearer
    identity animal mouse rat monkey cow pig horse dog bird fish fly proband teilnehmer sujet sujeto
    participante
""")
_ORIGINAL = "(source|src|original|orig|parent)(video|file|recording|clip)"
_PART = _any_of("clip segment action event")
_UNIT = _any_of("time timestamp t frame f sec second seconds s ms msec idx index pts sample")
_DETAIL = _any_of(r"""
    notes? comments? remarks? description caption url link date duration length fps width height size
    (n|num|total)?frames framecount k?fold cv cvfold camera cam view take trial repetition rep age sex gender
    annotator rater score confidence weight format shape resolution index idx no nr row unnamed\d*
""")


class Role(Enum):
    """A kind of column, with its headers as `squeezed` spells them. The first fit counts."""

    NAME = "(label|class|category|action|activity)(names?|text|str)"
    LABEL = f"{_WHOSE}?{_CLASS}(s|es)?{_ID}?|template"
    TOPIC = f"{_TOPIC}(s|name|type|class|{_ID})?"  # gives way to a column headed "label" or "class"
    PERSON = f"{_PERSON}(s|name|{_ID})?|pid|sid|uid"
    GROUP = f"group(name|{_ID})?"
    RECORDING = f"({_ORIGINAL}|youtube|yt|recording|movie|film)(name|{_ID})?|(video|vid){_ID}"
    OCCASION = f"(recording)?(session|sess|source|observation|visit|episode|match|game)(name|{_ID})?"
    SPLIT = "(data|dataset|official|traintest|trainvaltest)?(split|subset|partition)(name|type)?"
    START = f"{_PART}?{_UNIT}?(start|begin|onset|from|debut|anfang){_UNIT}?{_UNIT}?"
    END = f"{_PART}?{_UNIT}?(end|stop|offset|to|fin|ende){_UNIT}?{_UNIT}?"
    MOMENT = "segments?|timestamps?|times?|timesec|(time|frame)?(range|span|interval)s?"
    PATH = "(video|vid|clip|media|features?|rel|relative|full|frames?)?(file|dir|folder)?(path|name|id)?|key"
    DETAIL = f"{_DETAIL}(s|sec|seconds|ms|id)?"  # never taken for the label unasked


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
