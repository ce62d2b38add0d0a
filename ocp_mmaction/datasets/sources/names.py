"""What the names of clips say about their sources.

A name is read as lower-case words. Marks of a copy, a view or a cut are taken off it in turn, and clips whose
names then agree are of one recording. What is left must still tell one recording from another: `hop_part3` in
the class hop leaves only the class's name, so its number is a mere counter.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ocp_mmaction.datasets.annotations import Clip
from ocp_mmaction.datasets.headers import SUBJECT_WORDS


def _any_word(words: str) -> str:
    return rf"(?<![^\W\d])(?:{'|'.join(words.split())})(?![^\W\d])"


_SUFFIX = re.compile(r"(?:\.(?:mp4|avi|mov|mkv|webm))?\.(?:[a-z]{2,4}|[a-z]+\d[a-z]?|3gp|safetensors)$", re.I)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_TOKEN = re.compile(r"[^\W\d]+ ?\d+|\w+")  # a word with its number, or either alone
_NUMBER = re.compile(r"\d+")
_ZEROS = str.maketrans("13789", "00000")  # the other digits are in x264 and h265

_COPY_WORD = _any_word(
    r"copy(?:\sof)? copie kopie copia dup duplicate orig original aug augment(?:ed|ation)? [hv]?flip flipped "
    r"mirror(?:ed)? rot rotated? reversed? noise noisy blur(?:red)? jitter(?:ed)? bright(?:er)? "
    r"gr[ae]y(?:scale)? (?:center\s?|centre\s?)?crop cropped trimmed resized (?:re)?scaled zoom(?:ed)? "
    r"shifted compressed converted (?:re\s?)?encoded edited"
)
_FORMAT = (
    r"\b(?:\d{3,4}p|[hx]26[45]|\d+ ?fps)\b| (?:rgb|colou?r|depth|ir|flow)$| rf [\da-f]{32}$"  # last: Roboflow
)
# The number in flip_0012 is the recording's. One that stands apart is the copy's only after another.
_COPY = re.compile(rf"{_COPY_WORD}\d+|(?<=\d) {_COPY_WORD} \d+|\bcopy \d\d?$|{_COPY_WORD}|{_FORMAT}")
_CAMERA = _any_word("cam camera webcam cctv view angle kinect")
_DIRECTION = _any_word("front(?:al)? back rear side left right top bottom overhead cent(?:er|re) ego exo")
_VIEW = re.compile(
    rf"{_CAMERA} ?(?:\d+|[a-z]\b|{_DIRECTION})|{_DIRECTION} {_CAMERA}|(?<=\d)(?: {_DIRECTION})+$"
)
_CUT = re.compile(
    _any_word(
        "part pt seg segment chunk cut window win slice piece snippet subclip excerpt section trim tile "
        "teil partie parte"
    )
    + r" ?(?:\d|[a-z]$)"
)
_RECORDING = (
    _any_word("rec recording video vid movie film match game episode img mvi dsc gopr dji") + r" ?\d+"
)
_OF_RECORDING = _any_word("clip scene shot split start frames? sub event bout rally")
_CUT_OF_RECORDING = re.compile(rf"(.*?{_RECORDING}) ?(?:{_OF_RECORDING} ?\d|\b\d+ ?(?:m?s|sec)$)")
_CHAPTER = re.compile(r"g[hxp]\d\d(\d{4})$")  # GoPro numbers a recording's files before the recording
_TEN_CROP = re.compile(r"(.+)__\d\d?$")
_TIME = r"\d\d[-:.]\d\d[-:.]\d\d(?:\.\d+)?|\d+(?:\.\d+)?"
_RANGE = re.compile(
    rf"(.+?)[-_ .(\[]+(?:start|from|frames?|[sft])?_?({_TIME})(?:m?s)?"
    rf"(?:[-_ ]+(?:end|to|[eft])?_?|to)({_TIME})(?:m?s)?[)\]]?$"
)
_YOUTUBE = re.compile(r"(?:v_)?([\w-]{11})(?:[-_.]\d+)+$", re.ASCII)
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")

_PERSON = re.compile(rf"({_any_word(SUBJECT_WORDS)}) ?(?:id ?)?(\d+|[a-z]\d*\b)")
_NTU = re.compile(r"\bs\d{3}c\d{3}(p\d{3})r\d{3}a\d{3}")
_INITIAL = re.compile(r"(?:^| )(?:[a-z]\d+)*?((?:[sp]|^pt|^id)\d+)(?:(?:[a-z]\d+)*(?: |$)|[a-z]{3})")
_AFTER_RECORDING = re.compile(rf"{_RECORDING} (?:[sp]|sub ?)\d")  # a part or a segment
_SESSION = re.compile(_any_word("session sess ses") + r" ?\d+")

# Words that tell no recording from another.
_SIDES = "train training val valid validation dev test testing holdout"
_MEDIA = (
    "clip clips video videos vid rec recording take sample img image mvi mov dsc file data features frames"
)
_PLAIN = frozenset(f"{_SIDES} {_MEDIA}".split())
_MOST_FIELDS = 4  # of a name, that are tried as its source


class Name(NamedTuple):
    """A clip's name, ready for the rules.

    Attributes:
        stem: As written, without the suffix.
        words: The stem in lower case, with a space between words.
        folder: The words of its folders, below the one that holds all clips.
        labels: Its classes.
    """

    stem: str
    words: str
    folder: str
    labels: tuple[int, ...]


class Key(NamedTuple):
    """What clips of one source share.

    Attributes:
        title: A name for the source.
        scope: What else they must share.
    """

    title: str
    scope: Hashable = None


Keys = list[Key | None]


def _words(text: str) -> str:
    return _WORD_BREAK.sub(" ", text).strip().lower()


class Names:
    """The names of a set's clips. Each rule gives every clip a key, or None where it has nothing to say."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        places = [str(clip.path).rpartition(os.sep) for clip in clips]
        below = len(os.path.commonpath({folder or os.sep for folder, _, _ in places}))
        folder_words = cache(lambda folder: _words(folder[below:]))
        self.names: list[Name] = []
        for clip, (folder, _, file) in zip(clips, places, strict=True):
            stem = _SUFFIX.sub("", file)
            self.names.append(Name(stem, _words(stem), folder_words(folder), clip.labels))
        # What all clips of a class have in their folders is its name. Words in all their names may be too.
        self._class_name: dict[tuple[int, ...], set[str]] = {}
        for labels, folder in {(name.labels, name.folder) for name in self.names}:
            self._class_name.setdefault(labels, set(folder.split())).intersection_update(folder.split())
        common: dict[tuple[int, ...], set[str]] = {}
        for name in self.names:
            if name.labels not in common:
                common[name.labels] = set(filter(str.isalpha, name.words.split()))
            elif common[name.labels]:
                common[name.labels].intersection_update(name.words.split())
        self._plain = {labels: _PLAIN | self._class_name[labels] | words for labels, words in common.items()}
        self._uncopied = self._unmarked(_COPY, self.names)
        self._bare = self._unmarked(_VIEW, self._uncopied)

    def recordings(self) -> Iterator[Keys]:
        """Keys that the copies, views and cuts of one recording share."""
        yield self._variants(self._uncopied)
        yield self._derived()
        if self._bare is not self._uncopied:
            # cam1_0007 and cam2_0007 may each be that camera's seventh recording.
            yield self._variants(self._bare, unless=re.compile(rf".*{_CAMERA} ?\w+ (?:\D+ )?\d{{1,5}}$"))
        yield self._cuts([self._before_cut(name) for name in self._bare])
        yield self._cuts(self._before_range())

    def people(self) -> Keys:
        """Keys for the people or animals that are named in so many words, or in NTU's way."""
        keys: Keys = []
        for name, text in zip(self.names, self._texts(), strict=True):
            # The number in walk_dog_3 counts the clips of that class, and rec1_sub2 is a cut.
            match = _PERSON.search(text)
            if match and match[1] in self._class_name[name.labels]:
                match = _PERSON.search(name.folder)
            elif match and match[1] == "sub" and _AFTER_RECORDING.search(text):
                match = None
            person = match[0] if match else (ntu := _NTU.search(text)) and ntu[1]
            keys.append(_numbered_key(person) if person else None)
        return keys

    def initials(self) -> Keys:
        """Keys for the likes of `s03` and `p07`, if most names have one and say more than that."""
        found = [None if _AFTER_RECORDING.search(text) else _INITIAL.search(text) for text in self._texts()]
        keys = [
            _numbered_key(match[1]) if match and match[1] != name.words else None
            for match, name in zip(found, self.names, strict=True)
        ]
        return keys if keys.count(None) < len(keys) / 5 else [None] * len(keys)

    def sessions(self) -> Keys:
        """Keys for numbered sessions."""
        return [(match := _SESSION.search(text)) and _numbered_key(match[0]) for text in self._texts()]

    def siblings(self) -> Iterator[Keys]:
        """Keys of clips that may be of one recording, or may only be numbered alike. The narrowest first."""
        heads, tails, folders, fields = [], [], [], []
        for name, original in zip(self._bare, self.names, strict=True):
            own = self._class_name[name.labels]
            tokens = _TOKEN.findall(" ".join(word for word in name.words.split() if word not in own))
            head = _without_last_field(tokens)
            heads.append(head if self._tells(head, name) else None)
            fields.append(tokens if len(tokens) > 1 else [])
            tail = original.words.partition(" ")[2]
            tails.append(Key(tail, name.labels) if tail else None)
            place = " ".join(word for word in name.folder.split() if word not in own)
            folders.append(Key(place) if self._tells(place, name) else None)
        yield [Key(head, name.labels) if head else None for head, name in zip(heads, self.names, strict=True)]
        yield [Key(head) if head else None for head in heads]
        yield tails
        yield [Key(name.words, name.labels) for name in self._bare]  # as in left/take1 and right/take1
        yield [key and Key(key.title, name.labels) for key, name in zip(folders, self.names, strict=True)]
        yield folders
        # Any field may be the person, as in 012_007_003 or D01_SA07_R03.
        for at in range(min(_MOST_FIELDS, max(map(len, fields)))):
            yield [Key(tokens[at]) if tokens[at:] else None for tokens in fields]

    def _texts(self) -> list[str]:
        return [f"{name.words} / {name.folder}" for name in self.names]

    def _tells(self, words: str, name: Name) -> bool:
        """Whether the words could tell one recording from another."""
        return not self._plain[name.labels].issuperset(words.split())

    def _unmarked(self, mark: re.Pattern[str], names: list[Name]) -> list[Name]:
        """The names and folders without a mark, unless that is the name of the class, as `flip` may be."""

        @cache
        def cleared(words: str, labels: tuple[int, ...]) -> str:
            own = self._class_name[labels]
            left = mark.sub(lambda found: found[0] if found[0].strip(" 0123456789") in own else " ", words)
            return " ".join(left.split())

        if not _occurs(mark, names):
            return names
        return [
            Name(name.stem, cleared(name.words, name.labels), cleared(name.folder, name.labels), name.labels)
            for name in names
        ]

    def _variants(self, unmarked: Sequence[Name], unless: re.Pattern[str] | None = None) -> Keys:
        """Copies and views show the same action, so they have the same classes."""
        keys: Keys = []
        for name, left in zip(self.names, unmarked, strict=True):
            if unless and unless.match(f"{name.folder} {name.words}"):
                keys.append(None)
            elif self._tells(left.words, name):
                keys.append(Key(left.words, (left.folder, name.labels)))
            else:
                in_own_folder = left.words != name.words and self._tells(left.folder, name)
                keys.append(Key(left.folder, name.labels) if in_own_folder else None)
        return keys

    def _derived(self) -> Keys:
        """A name that adds words to a numbered one beside it, as c7_speed2 does to c7, is a copy's."""
        numbered = {(n.words, n.folder, n.labels) for n in self._uncopied if n.words[-1:].isdecimal()}
        keys: Keys = []
        for name in self._uncopied:
            words = name.words.split()
            parts = (" ".join(part) for n in range(1, len(words)) for part in (words[:n], words[-n:]))
            known = (part for part in parts if (part, name.folder, name.labels) in numbered)
            original = next(
                (part for part in known if not part.isdecimal() or _adds_words(name, part)), name.words
            )
            keys.append(Key(original, (name.folder, name.labels)) if self._tells(original, name) else None)
        return keys

    def _before_cut(self, name: Name) -> str | None:
        if match := _CHAPTER.match(name.words):
            return f"gopr{match[1]}"
        if match := _TEN_CROP.match(name.stem):
            return _words(match[1])
        if (match := _YOUTUBE.match(name.stem)) and _looks_random(match[1]):
            return match[1]
        for match in _CUT.finditer(name.words):
            if match[0].rstrip(" 0123456789") not in self._class_name[name.labels]:
                return name.words[: match.start()].strip()
        return (match := _CUT_OF_RECORDING.match(name.words)) and match[1]

    def _before_range(self) -> list[str | None]:
        """What precedes a start and an end. Two counters would repeat a number, or run backwards."""
        found = [_RANGE.match(name.stem) for name in self.names]
        ranges = defaultdict(set)
        for match in filter(None, found):
            ranges[match[1]].add((_time(match[2]), _time(match[3])))
        timed = {
            stem
            for stem, spans in ranges.items()
            if all(start < end for start, end in spans)
            and len({start for start, _ in spans}) == len({end for _, end in spans}) == len(spans)
        }
        return [_words(match[1]) if match and match[1] in timed else None for match in found]

    def _cuts(self, recordings: Sequence[str | None]) -> Keys:
        """Cuts may differ in class and folder. But where folders repeat a name, each counts for itself."""
        cut = set(recordings) - {None}
        if not cut:
            return [None] * len(recordings)
        # An uncut recording goes with its cuts.
        titles = [
            name.words if each is None and name.words in cut else each
            for each, name in zip(recordings, self._bare, strict=True)
        ]
        folders = Counter(words for words, _ in {(name.words, name.folder) for name in self._bare})
        repeated = {title for title, name in zip(titles, self._bare, strict=True) if folders[name.words] > 1}
        keys: Keys = []
        for title, name in zip(titles, self._bare, strict=True):
            if title is None:
                keys.append(None)
            elif self._tells(title, name):
                keys.append(Key(title, name.folder if title in repeated else None))
            else:
                keys.append(Key(name.folder) if self._tells(name.folder, name) else None)
        return keys


def _occurs(mark: re.Pattern[str], names: Sequence[Name]) -> bool:
    """Whether any name or folder has the mark. Most differ only in their numbers, and need no second look."""
    texts = "\n".join({text for name in names for text in (name.words, name.folder)})
    return any(map(mark.search, set(texts.translate(_ZEROS).split("\n"))))


def _adds_words(name: Name, number: str) -> bool:
    """Whether the name is the number and then a word. 1_2 and take_1 may well be other clips than 1."""
    return name.words.startswith(f"{number} ") and name.words[len(number) + 1].isalpha()


def _numbered_key(words: str) -> Key:
    """One key for `subject 03` and `subject3`."""
    return Key(_NUMBER.sub(lambda number: number[0].lstrip("0") or "0", words).replace(" ", ""))


def _without_last_field(tokens: list[str]) -> str:
    """`rec12` of `rec12 3` and of `rec12 take3`, and `anna` of `anna 3`."""
    if tokens and " " in tokens[-1] and len(tokens) == 1:
        return tokens[0].partition(" ")[0]
    return " ".join(tokens[:-1])


def _time(text: str) -> float:
    seconds = 0.0
    for field in re.split("[-:]" if text.count(".") < 2 else "[-:.]", text):
        seconds = 60 * seconds + float(field)
    return seconds


def _looks_random(text: str) -> bool:
    return len(_RUN.findall(text)) >= 5 and text not in (text.lower(), text.upper())
