"""A second device, "sim", that computes on the CPU and refuses what a GPU refuses.

It refuses to mix its tensors with the CPU's, and to hand them to NumPy or to pickle. Like Apple's GPU, it has
no float64. It knows nothing of streams, pinned memory, autocast, NCCL or speed. PyTorch cannot forget a
device, so `install` is for a process of its own.
"""

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

NAME = "sim"
aten = torch.ops.aten
# On a GPU these take indices from the CPU, or lengths.
_TAKE_CPU_INDICES = {
    aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_, aten._pack_padded_sequence,
}  # fmt: skip
_FACTORIES = aten.empty, aten.empty_strided, aten.arange, aten.eye, aten.linspace, aten.randperm
_libraries = []  # a registration ends when its library is collected


class Simulated(torch.Tensor):
    """A tensor on the device. `memory` holds its values."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("This device has no float64.")
        layout = dict(strides=values.stride(), storage_offset=values.storage_offset(), dtype=values.dtype)
        tensor = cls._make_wrapper_subclass(cls, values.shape, device=torch.device(NAME, 0), **layout)
        tensor.memory = values
        return tensor

    def __repr__(self):
        return f"Simulated({self.memory!r})"

    def __reduce_ex__(self, protocol):
        raise TypeError("A file or another rank would get a tensor that is on the device.")

    def __deepcopy__(self, memo):
        twin = self.detach().clone()
        return torch.nn.Parameter(twin, self.requires_grad) if isinstance(self, torch.nn.Parameter) else twin

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        if op.overloadpacket is aten._has_compatible_shallow_copy_type:
            return False
        given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        _require_one_device(op, given)
        plain, options = tree_map_only(cls, _memory, (args, kwargs or {}))
        target = options.get("device") and torch.device(options["device"]).type
        result = op(*plain, **(options | dict(device="cpu") if target else options))
        if target == "cpu":
            return result
        if op.overloadpacket is aten._pack_padded_sequence:
            return cls(result[0]), result[1]
        if torch.Tag.inplace_view in op.tags:  # the wrapper takes on the new shape
            return return_and_correct_aliasing(op, args, kwargs or {}, args[0])
        if op._schema.is_mutable:
            owners = {id(_memory(each)): each for each in given}
            return tree_map_only(
                torch.Tensor, lambda each: owners[id(each)] if id(each) in owners else cls(each), result
            )
        with torch.inference_mode(
            given[0].is_inference() if op.is_view else torch.is_inference_mode_enabled()
        ):
            return tree_map_only(torch.Tensor, cls, result)


def _memory(tensor):
    return tensor.memory if isinstance(tensor, Simulated) else tensor


def _require_one_device(op, tensors):
    """A number without axes may join from the CPU, as long as nothing is written to it."""
    if op.overloadpacket is aten.copy_:
        return
    if op.namespace == "ocp_mmaction":  # lengths may be anywhere
        tensors = [each for each in tensors if each.dtype != torch.int64]
    if op.overloadpacket in _TAKE_CPU_INDICES:
        tensors = tensors[:1] + [each for each in tensors[1:] if each.is_floating_point()]
    strays = [each for each in tensors if not isinstance(each, Simulated)]
    needs_first = op._schema.is_mutable or op.overloadpacket in _TAKE_CPU_INDICES
    if any(each.ndim for each in strays) or (needs_first and not isinstance(tensors[0], Simulated)):
        raise RuntimeError(f"{op} was given tensors on two devices, {NAME}:0 and cpu.")


def install():
    """Make PyTorch know the device."""
    torch.utils.backend_registration._setup_privateuseone_for_python_backend(NAME)
    torch.__future__.set_overwrite_module_params_on_conversion(True)  # `.data =` cannot change the class
    torch.autograd.set_multithreading_enabled(False)  # on the device's own thread, an error would abort
    getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)

    def made_on_the_cpu(op):
        return lambda *args, **kwargs: Simulated(op(*args, **kwargs | dict(device="cpu", pin_memory=None)))

    for op in (getattr(packet, name) for packet in _FACTORIES for name in packet.overloads()):
        arguments = op._schema.arguments
        if "device" in [each.name for each in arguments] and "Tensor" not in [str(e.type) for e in arguments]:
            library.impl(op, made_on_the_cpu(op), "PrivateUse1")

    def copy_from(source, target, non_blocking=False):
        _memory(target).copy_(_memory(source))
        return target

    library.impl("_copy_from", copy_from, "PrivateUse1")

    def gru(data, batch_sizes, state, weights, *settings):
        """PyTorch would call a fused cell, which the CPU lacks."""
        _require_one_device(aten.gru.data, [data, state, *weights])
        results = aten.gru.data(data.cpu(), batch_sizes, state.cpu(), [w.cpu() for w in weights], *settings)
        return tuple(each.to(NAME) for each in results)

    library.impl(aten.gru.data, gru, "AutogradPrivateUse1")
