"""Loop bodies that work on a vector of pixels at once.

numba's own vectoriser gives up on gathers, sorting networks and most stencils. A function under
`@vectorised` is instead run once, while its caller compiles, on stand-ins that emit LLVM vector
instructions. So its Python loops and lists unroll and cost nothing, and it cannot branch on data. LLVM
lowers the vectors to whatever the CPU has.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

_CHOSEN: str | None = config.CPU_FEATURES  # type: ignore[attr-defined]  # NUMBA_CPU_FEATURES
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
# Only AVX-512 has registers enough for sixteen lanes, and picks any lanes of two vectors in one instruction.
_IS_WIDE = "+avx512f" in _FEATURES.split(",")
LANES = 16 if _IS_WIDE else 8
LINE = 16  # four-byte values in a cache line
_BLOCK = 4  # lanes in 128 bits, within which every processor shuffles quickly
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


def _arithmetic(on_floats: str, on_integers: str, *, reflected: bool = False) -> Callable[..., "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        a, b = self._match(other)[:: -1 if reflected else 1]
        if a.element == _FLOAT:
            return self._new(getattr(self.builder, on_floats)(a.code, b.code, flags=["contract"]))
        return self._new(getattr(self.builder, on_integers)(a.code, b.code))

    return apply


def _comparison(symbol: str) -> Callable[..., "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        a, b = self._match(other)
        compare = self.builder.fcmp_ordered if a.element == _FLOAT else self.builder.icmp_signed
        return self._new(compare(symbol, a.code, b.code))

    return apply


class Value:
    """A scalar (`lanes` is 0) or a vector, of float32, integers or truth values. Mixes as in NumPy."""

    def __init__(self, builder: ir.IRBuilder, code: ir.Value) -> None:
        self.builder, self.code = builder, code
        self.lanes = getattr(code.type, "count", 0)
        self.element = code.type.element if self.lanes else code.type

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", reflected=True)
    __mod__, __rshift__, __and__ = _arithmetic("", "srem"), _arithmetic("", "ashr"), _arithmetic("", "and_")
    __lt__, __le__, __gt__, __ge__ = (_comparison(symbol) for symbol in ("<", "<=", ">", ">="))

    def __bool__(self) -> bool:
        raise TypeError("A vectorised function cannot branch on data: use where().")

    def __getitem__(self, lane: int) -> "Value":
        return self._new(self.builder.extract_element(self.code, _INT(lane)))

    def __abs__(self) -> "Value":
        return self._call("fabs")

    def sqrt(self) -> "Value":
        return self._call("sqrt")

    def floor(self) -> "Value":
        return self._call("floor")

    def sign_mask(self) -> "Value":
        """Of a vector of floats: -1 where the sign bit is set, and 0 elsewhere."""
        return self._new(self.builder.bitcast(self.code, ir.VectorType(_INT, self.lanes))) >> 31

    def to_int(self) -> "Value":
        return self.cast(_INT)

    def cast(self, element: ir.Type) -> "Value":
        if element == self.element:
            return self
        if _FLOAT in (element, self.element):
            convert = self.builder.sitofp if element == _FLOAT else self.builder.fptosi
        else:
            convert = self.builder.sext if element.width > self.element.width else self.builder.trunc
        return self._new(convert(self.code, ir.VectorType(element, self.lanes) if self.lanes else element))

    def spread(self, lanes: int = LANES) -> "Value":
        """Repeat a scalar in every lane."""
        return self if self.lanes or not lanes else pack([self]).shuffle([0] * lanes)

    def onwards(self) -> "Value":
        """The vector x, x + 1, ..., x + LANES - 1 of a scalar x."""
        return self + self.constant(range(LANES))

    def shuffle(self, lanes: Iterable[int], other: "Value | None" = None) -> "Value":
        """Pick lanes, counting on through `other`."""
        picks = self.constant(lanes).code
        return self._new(
            self.builder.shuffle_vector(self.code, (self if other is None else other).code, picks)
        )

    def constant(self, integers: Iterable[int]) -> "Value":
        items = [_INT(item) for item in integers]
        return self._new(ir.Constant(ir.VectorType(_INT, len(items)), items))

    def _new(self, code: ir.Value) -> "Value":
        return Value(self.builder, code)

    def _lift(self, other: Any) -> "Value":
        if isinstance(other, Value):
            return other
        return self._new(ir.IntType(64)(other) if isinstance(other, int) else _FLOAT(float(other)))

    def _match(self, other: Any) -> tuple["Value", "Value"]:
        other = self._lift(other)
        widest = max(self, other, key=lambda value: value.lanes)
        element = _FLOAT if _FLOAT in (self.element, other.element) else widest.element
        return self.cast(element).spread(widest.lanes), other.cast(element).spread(widest.lanes)

    def _call(self, name: str) -> "Value":
        suffix = f"v{self.lanes}f32" if self.lanes else "f32"
        signature = ir.FunctionType(self.code.type, [self.code.type])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return self._new(self.builder.call(function, [self.code]))


class Memory:
    """A float32 or signed integer array. `a[y, x]` is `LANES` values from there on. Nothing is checked."""

    def __init__(self, builder: ir.IRBuilder, array: Any) -> None:
        self.builder, self.data = builder, array.data
        self.shape = [Value(builder, size) for size in cgutils.unpack_tuple(builder, array.shape)]

    def __getitem__(self, index: Any) -> Value:
        return self.load(LANES, *(index if isinstance(index, tuple) else [index]))

    def __setitem__(self, index: Any, value: Value) -> None:
        code = value.cast(self.data.type.pointee).code
        self.builder.store(code, self._pointer(index if isinstance(index, tuple) else [index], code.type), 4)

    def item(self, *index: Any) -> Value:
        return self.load(0, *index)

    def load(self, lanes: int, *index: Any) -> Value:
        kind = ir.VectorType(self.data.type.pointee, lanes) if lanes else self.data.type.pointee
        return Value(self.builder, self.builder.load(self._pointer(index, kind), align=4))

    def prefetch(self, *index: Any) -> None:
        """Start loading a cache line. It may lie outside the array."""
        pointer = self._pointer(index, ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(function, [pointer, _INT(0), _INT(2), _INT(1)])  # to read, second level, data

    def around(self, radius: int, *index: Any) -> list[Value]:
        """The vectors at x - radius, ..., x + radius."""
        *row, x = index
        if not _IS_WIDE:
            return [self.load(LANES, *row, x + step) for step in range(-radius, radius + 1)]
        # Each unaligned load of this width would span two cache lines.
        before, here, after = (self.load(LANES, *row, x + step) for step in (-LANES, 0, LANES))
        left = [before.shuffle(range(LANES - k, 2 * LANES - k), here) for k in range(radius, 0, -1)]
        return [*left, here, *(here.shuffle(range(k, LANES + k), after) for k in range(1, radius + 1))]

    def _pointer(self, index: Sequence[Any], kind: ir.Type) -> ir.Value:
        pointer = self.data
        for axis, position in enumerate(index):
            offset = self.shape[0]._lift(position).cast(self.shape[0].element)
            for size in self.shape[axis + 1 :]:
                offset = offset * size
            pointer = self.builder.gep(pointer, [offset.code])
        return self.builder.bitcast(pointer, kind.as_pointer())


def vectorised(body: Callable[..., None]) -> Callable[..., None]:
    """Make `body` callable from kernels.

    It receives C-contiguous arrays as `Memory`, numbers as `Value` and tuples as lists.
    """

    def wrap(context: Any, builder: ir.IRBuilder, kind: types.Type, code: ir.Value) -> Any:
        if isinstance(kind, types.Tuple | types.UniTuple | types.NamedTuple):
            parts = zip(kind.types, cgutils.unpack_tuple(builder, code), strict=True)
            return [wrap(context, builder, *part) for part in parts]
        if isinstance(kind, types.Array):
            if kind.layout != "C":
                raise TypeError(f"{body.__name__} needs C-contiguous arrays.")
            return Memory(builder, context.make_array(kind)(context, builder, code))
        number = types.float32 if isinstance(kind, types.Float) else types.int64
        return Value(builder, context.cast(builder, code, kind, number))

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        body(*wrap(context, builder, signature.args[0], arguments[0]))
        return context.get_dummy_value()

    def declare(typing_context: Any, *arguments: types.Type) -> Any:
        return types.void(types.StarArgTuple.from_types(arguments)), emit

    return intrinsic(declare)


def where(condition: Value, yes: Any, no: Any) -> Value:
    yes, no = (value.spread(condition.lanes).code for value in condition._lift(yes)._match(no))
    return Value(condition.builder, condition.builder.select(condition.code, yes, no))


def minimum(a: Value, b: Any) -> Value:
    return where(a < b, a, b)


def maximum(a: Value, b: Any) -> Value:
    return where(a > b, a, b)


def clip(a: Value, low: Any, high: Any) -> Value:
    return minimum(maximum(a, low), high)


def lerp(a: Value, b: Value, share: Value) -> Value:
    return a + (b - a) * share


def repeat(values: Value, lanes: int) -> Value:
    """A scalar or a short vector, again and again to fill `lanes`."""
    return values.shuffle(k % values.lanes for k in range(lanes)) if values.lanes else values.spread(lanes)


def pack(scalars: Sequence[Value]) -> Value:
    builder = scalars[0].builder
    code = ir.Constant(ir.VectorType(scalars[0].element, len(scalars)), None)
    for lane, scalar in enumerate(scalars):
        code = builder.insert_element(code, scalar.code, _INT(lane))
    return Value(builder, code)


def join(parts: Sequence[Value]) -> list[Value]:
    """Lay short vectors end to end, as whole ones."""
    while parts[0].lanes < LANES:
        parts = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return list(parts)


def _pick(vectors: Sequence[Value], positions: Sequence[int]) -> Value:
    """Collect `LANES` positions from vectors laid end to end."""
    result = vectors[0]
    for source, vector in enumerate(vectors):
        lanes = [LANES + at % LANES if at // LANES == source else lane for lane, at in enumerate(positions)]
        result = result.shuffle(lanes, vector)
    return result


def _transpose_blocks(vectors: Sequence[Value]) -> list[Value]:
    """Transpose each 4x4 square of four vectors."""

    def mix(a: Value, b: Value, pattern: tuple[int, ...]) -> Value:
        return a.shuffle((block + lane for block in range(0, LANES, _BLOCK) for lane in pattern), b)

    a, b, c, d = vectors
    zips = [(k, LANES + k, k + 1, LANES + k + 1) for k in (0, 2)]
    halves = [(k, k + 1, LANES + k, LANES + k + 1) for k in (0, 2)]
    return [mix(mix(a, b, zipped), mix(c, d, zipped), half) for zipped in zips for half in halves]


def deinterleave(vectors: Sequence[Value]) -> list[Value]:
    """Turn `LANES` records of n fields, end to end in n vectors, into one vector for each field."""
    count = len(vectors)
    if count % 2:
        return [_pick(vectors, range(field, count * LANES, count)) for field in range(count)]
    if count % _BLOCK == 0 and not _IS_WIDE:
        starts = np.arange(count * LANES).reshape(-1, _BLOCK, count // _BLOCK, _BLOCK).transpose(2, 1, 0, 3)
        groups = [[_pick(vectors, row.ravel().tolist()) for row in group] for group in starts]
        return [field for group in groups for field in _transpose_blocks(group)]
    pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
    even, odd = (deinterleave([a.shuffle(range(k, 2 * LANES, 2), b) for a, b in pairs]) for k in (0, 1))
    return [field for pair in zip(even, odd, strict=True) for field in pair]


def interleave(fields: Sequence[Value]) -> list[Value]:
    """The reverse of `deinterleave`."""
    positions = np.arange(len(fields) * LANES).reshape(-1, LANES).T.reshape(-1, LANES)
    if len(fields) % 2:
        # No two values of a field end in the same lane. With each put there first, the rest is blending.
        ends = [(np.arange(LANES) * len(fields) + k) % LANES for k in range(len(fields))]
        fields = [field.shuffle(end.argsort().tolist()) for field, end in zip(fields, ends, strict=True)]
        positions += np.arange(LANES) - positions % LANES
    return [_pick(fields, row) for row in positions.tolist()]


def correlate(window: Sequence[Value], *filters: np.ndarray) -> list[Value]:
    """The weighted sums of a window, for filters that are even or odd about the centre.

    They advance together, so that each input is used up at once and needs no register afterwards.
    """
    middle = len(window) // 2
    sums = [window[middle] * float(taps[middle]) if taps[middle] else None for taps in filters]
    for k in range(1, middle + 1):
        after, before = window[middle + k], window[middle - k]
        for index, taps in enumerate(filters):
            term = (after + before if taps[0] == taps[-1] else after - before) * float(taps[middle + k])
            sums[index] = term if sums[index] is None else sums[index] + term
    return cast(list[Value], sums)
