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
    stroke sport verb noun annotation groundtruth gt y klasse classe clase etiquette etiqueta etichetta rotulo
    kategorie categoria aktion aktivitat tatigkeit verhalten geste gebarde activite comportement accion
    actividad gesto atividade attivita 标签 类别 动作 行为
""")
_PEOPLE = """
    subject subj sbj sub participant signer actor speaker user patient performer individual volunteer player
    athlete driver dancer student learner interviewee respondent surgeon operator worker talker wearer
    identity uploader specimen donor pid proband teilnehmer versuchsperson testperson vp sujet sujeto sujeito
    participante paciente persona personne pessoa soggetto paziente partecipante deelnemer proefpersoon
    被试 受试者 患者 被験者
"""
_CREATURES = """
    person people child infant baby animal mouse rat monkey macaque marmoset cow calf pig sheep goat horse
    dog cat bird fish zebrafish fly worm
"""
SUBJECT_WORDS = _PEOPLE + _CREATURES
_WHICH = _any_of("study anon anonymous anonymi[sz]ed unique global source original focal main")
_MARK = _any_of(rf"{_ID} s name tag uuid uid hash key identifier initials pseudonym \d")
_ORIGINAL = "(source|src|original|orig|parent)(video|file|recording|clip)"
_SIDES = "train(or|val)?test"
_PART = _any_of("clip segment action event")
_UNIT = _any_of("""
    time timestamp t frames? f steps? secs? seconds? s ms msec millis milliseconds? min minutes? idx index pts
    sample zeit
""")
_START = _any_of("start(ing)? begin(ning|n)? onset from debut anfang von inicio 开始")
_END = _any_of("end(ing|e)? stop finish offset to fin bis 结束")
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
    PERSON = f"{_WHICH}?{_any_of(SUBJECT_WORDS)}{_MARK}?{_ID}?|sid|uid|mrn"
    GROUP = f"group(name|{_ID})?"
    RECORDING = f"({_ORIGINAL}|youtube|yt|recording|rec|movie|film|video|vid){_MARK}?"
    OCCASION = (
        f"(recording)?(session|sess|source|observation|visit|episode|match|game|cage|sitzung|sesion){_MARK}?"
    )
    SPLIT = rf"(data|dataset|official|{_SIDES})?(split|subset|partition)(name|type|\d+)?|{_SIDES}"
    START = f"{_PART}?{_UNIT}?{_START}{_UNIT}{{0,2}}|firstframe|t0|tmin|in"
    END = f"{_PART}?{_UNIT}?{_END}{_UNIT}{{0,2}}|lastframe|t1|tmax|out"
    MOMENT = "segments?|timestamps?|times?|timesec|(time|frame)?(range|span|interval)s?"
    PATH = "(video|vid|clip|media|features?|rel|relative|full|frames?)?(file|dir|folder)?(path|name|id)?|key"
    DETAIL = f"{_DETAIL}(s|sec|seconds|ms|id)?"  # never taken for the label unasked


_PATTERNS = {role: re.compile(role.value) for role in Role}
LABELS = (Role.NAME, Role.LABEL, Role.TOPIC)
CLIPS = (Role.PATH, Role.RECORDING)
SOURCES = (Role.PERSON, Role.GROUP, Role.RECORDING, Role.OCCASION)  # the widest first


def squeezed(header: str) -> str:
    """The header in lower case, without accents, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", header).casefold())


@lru_cache(maxsize=4096)
def role_of(header: str) -> Role | None:
    """What the header names, if it is a usual one. Of "meta.signer", the last part counts."""
    for text in (header, header.rpartition(".")[2], re.sub(r"\s*[(\[].*| - .*", "", header)):
        for role, pattern in _PATTERNS.items():
            if squeezed(text) and pattern.fullmatch(squeezed(text)):
                return role
    return None


def could_name_a_class(header: str) -> bool:
    """Whether a column of 0 and 1 could be a class. "dog" could, and "subject" or "fold" could not."""
    return role_of(header) not in (*SOURCES, Role.DETAIL) or squeezed(header) in _CREATURES.split()


def names_an_identity(header: str) -> bool:
    """Whether the header is "Name", or that of an id of no usual kind, such as "case_id"."""
    is_id = re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", header)
    return role_of(header) in (None, Role.PATH) and (bool(is_id) or squeezed(header) == "name")


def is_plural(header: str) -> bool:
    """Whether the header announces several labels, as "tags" and "class_ids" do."""
    return bool(re.search(r"(?<!s)s$|indices$", squeezed(header))) and role_of(header) in LABELS
