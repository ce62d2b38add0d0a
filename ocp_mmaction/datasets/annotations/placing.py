"""Giving each side its clips, from lists and folders that may have sides of their own."""

import os
from dataclasses import replace

from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import counted

from .records import Entry, Listing, Side
from .sides import SIDE_NAMES, SIDES


def pick_side(listing: Listing, side: Side | None) -> Listing:
    """The listing's clips on one side. A listing that is all one side is taken whole, except to train on."""
    parts = _parts(listing)
    if side in parts and len(parts) > 1:
        others = len(listing.entries) - len(parts[side].entries)
        noun = "segment" if listing.unit else "clip"
        note = f"Left out, as not {SIDE_NAMES[side]} {noun}s: {counted(others, noun)}"
        return replace(parts[side], notes=[*listing.notes, note])
    held = " and ".join(SIDE_NAMES[each] for each in parts)
    if len(parts) > 1 and side is None:
        raise InputError(f"{listing.source} holds {held} clips. Choose one side, as with side='test'.")
    if side and parts and side not in parts and (len(parts) > 1 or side == "train"):
        raise InputError(
            f"{listing.source} holds {held} clips, but no {SIDE_NAMES[side]} clips. Mark some as {side}, "
            "or give a list or folder without sides."
        )
    return listing


def join_sides(given: dict[Side, Listing]) -> dict[Side, Listing]:
    """Each side's listing. That for training may hold other sides, which must agree with any given apart."""
    own = _parts(given["train"])
    sides = own | {side: pick_side(listing, side) for side, listing in given.items()}
    for side, listing in given.items():
        if side == "train":
            continue
        if own and list(_parts(listing)) == ["train"]:
            raise InputError(
                f"{listing.source} is given for {SIDE_NAMES[side]} clips, but marks all as training clips. "
                "Correct its split column, or remove it."
            )
        clips = _clips(sides[side])
        if side in own and _clips(own[side]) != clips:
            raise InputError(
                f"The {SIDE_NAMES[side]} clips could be the {len(_clips(own[side])):,} in "
                f"{given['train'].source} or the {len(clips):,} in {listing.source}. Drop --{side} "
                f"(data.{side} in a config), or remove that side from the first."
            )
        # As when the validation clips are given to test on: they must not choose anything then.
        for other in own.keys() - given.keys():
            if _clips(own[other]) == clips:
                del sides[other]
    return {
        side: replace(sides[side], entries=[replace(entry, side=side) for entry in sides[side].entries])
        for side in SIDES
        if side in sides
    }


def _parts(listing: Listing) -> dict[Side, Listing]:
    """The listing side by side, or nothing if it has no sides."""
    first: dict[str, Entry] = {}
    for entry in listing.entries:
        if entry.side and entry.path:
            other = first.setdefault(os.path.normpath(entry.path), entry)
            if other.side != entry.side:
                remedy = "Put each recording on one side." if entry.span else "Keep one of the two lines."
                raise InputError(
                    f"{entry.where}: {entry.path} is marked as {entry.side}, but as {other.side} at "
                    f"{other.where}. {remedy}"
                )
    parts = {side: [entry for entry in listing.entries if entry.side == side] for side in SIDES}
    return {side: replace(listing, entries=entries) for side, entries in parts.items() if entries}


def _clips(listing: Listing) -> set[str]:
    return {os.path.abspath(entry.path) for entry in listing.entries if entry.path}  # noqa: PTH100
