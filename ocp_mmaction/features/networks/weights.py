"""Which weights a network has. Loading takes seconds, so the answer is remembered for unchanged files."""

from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ocp_mmaction.digests import digest_arrays, digest_values, stamp_of
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks import cache
from ocp_mmaction.features.networks.interface import Network, folder_of, load_network
from ocp_mmaction.features.settings import AppearanceSettings


class Identity(NamedTuple):
    """A digest of a network's weights, wherever they came from, and its `Network.blueprint`."""

    digest: str
    blueprint: dict[str, Any] | None


class Weights:
    """The weights that some settings name.

    Args:
        settings: The network.
        trained: Those that a trained model depends on. Any others are refused.
    """

    def __init__(self, settings: AppearanceSettings, trained: Identity | None = None) -> None:
        self._settings, self._trained = settings, trained
        self._spare: tuple[Network, Identity] | None = None  # loaded to be identified, and likely wanted next

    @property
    def identity(self) -> Identity:
        """A trained model's, or else that of the weights at hand."""
        return self._trained or self._at_hand

    def check_named(self) -> None:
        """An export could do without a file that the user has named, but a wrong one must not pass."""
        if self._settings.weights:
            self._require(self._at_hand, self.identity)

    def load(self) -> Network:
        """The network in PyTorch, which is the caller's to change."""
        wanted = self.identity
        network, found = self._spare or self._read()
        self.release()
        self._require(found, wanted)
        return network

    def release(self) -> None:
        """Free any that were loaded."""
        self._spare = None

    @cached_property
    def _at_hand(self) -> Identity:
        key = self._key()
        if key and (noted := cache.recall(*key)):
            return Identity(*noted)
        _, found = self._spare = self._read()
        if key and key == self._key():
            cache.note(found, *key)
        return found

    def _read(self) -> tuple[Network, Identity]:
        network = load_network(self._settings, self._trained.blueprint if self._trained else None)
        digest = digest_arrays({name: value.numpy() for name, value in network.model.state_dict().items()})
        blueprint = network.blueprint
        return network, Identity(digest_values(digest, blueprint) if blueprint else digest, blueprint)

    def _require(self, found: Identity, wanted: Identity) -> None:
        if found.digest != wanted.digest:
            raise InputError(
                f"The weights of {self._settings.model} in {self._settings.weights or 'the model hub'} are "
                "not those that the model was trained with. "
                "Set data.appearance.weights (--weights for `ocp`) to a file of those."
            )

    def _key(self) -> tuple[object, ...] | None:
        """All that the identity follows from, or None if that cannot be told without loading."""
        settings, blueprint = self._settings, self._trained and self._trained.blueprint
        if settings.library == "mmaction2" and not blueprint:  # its config may read any other file
            return None
        if not ((place := _place_of(settings)) and (stamp := stamp_of(place))):
            return None
        return stamp, version(settings.library), settings.model, settings.size, settings.frames, blueprint


def _place_of(settings: AppearanceSettings) -> Path | None:
    """The file or folder that the network is read from, if it is on this machine."""
    name = settings.model.removeprefix("local-dir:")
    if settings.weights:
        reads_folder = settings.library == "transformers" or name != settings.model
        return Path(folder_of(settings.weights) if reads_folder else settings.weights)
    if Path(name).is_absolute():
        return Path(name)
    from huggingface_hub import try_to_load_from_cache  # a trained model's prediction never needs it

    repository = name.rpartition(":")[2]
    repository = repository if "/" in repository else f"timm/{repository}"
    try:
        file = try_to_load_from_cache(repository, "model.safetensors")
    except ValueError:  # no such name can be on the hub, as loading will say
        return None
    return Path(file).parent if isinstance(file, str) else None
