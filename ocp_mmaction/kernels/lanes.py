"""Vectors of `WIDTH` neighbouring channels, as a numba type.

numba's own vectoriser cannot keep a sum in registers across a loop whose length is known only at run time,
and numba has no half-precision arrays. These few operations give both. They are generic LLVM vector
instructions, which LLVM maps to whatever the processor has. None checks a row index.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

WIDTH = 64  # four AVX-512 registers: enough independent sums to hide the latency of a multiply-add
CACHE_LINE = 64  # bytes

# Half-precision arrays arrive as integer views, whose sign says which format they hold.
FLOAT16, BFLOAT16 = types.uint16, types.int16

Intrinsic = tuple[Any, Callable[..., Any]]
intrinsic: Callable[..., Any] = extending.intrinsic  # numba's own stub forgets that callers omit `typing`
_I32 = ir.IntType(32)


class Lanes(types.Type):
    """`WIDTH` numbers of one type."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype}, {WIDTH})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _vector(manager.lookup(lanes.dtype).get_value_type()))


@intrinsic
def fill(typing: Any, rows: Any, value: Any) -> Intrinsic:
    """`value` in every lane, in the type of the array `rows`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[1], value, rows.dtype)
        first = builder.insert_element(_vector(scalar.type)(ir.Undefined), scalar, _I32(0))
        return builder.shuffle_vector(first, first, _vector(_I32)(None))

    return Lanes(rows.dtype)(rows, value), emit


@intrinsic
def load(typing: Any, rows: Any, row: Any) -> Intrinsic:
    """`rows[row]`, of an array shaped (any, WIDTH)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, rows, *args), align=1)

    return Lanes(rows.dtype)(rows, types.intp), emit


@intrinsic
def store(typing: Any, rows: Any, row: Any, lanes: Any) -> Intrinsic:
    """`rows[row] = lanes`, in an array shaped (any, WIDTH)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, rows, *args[:2]), align=1)

    return types.void(rows, types.intp, Lanes(rows.dtype)), emit


@intrinsic
def pick(typing: Any, rows: Any, starts: Any, offset: Any) -> Intrinsic:
    """`rows[starts[lane] + offset, lane]` for each lane, of an array shaped (any, WIDTH)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = context.get_value_type(signature.return_type)
        first = builder.bitcast(_row(context, builder, rows, args[0], args[2]), result.element.as_pointer())
        words = _vector(_I32)
        indices = builder.add(builder.mul(args[1], words(WIDTH)), words(list(range(WIDTH))))
        addresses = builder.gep(first, [indices], source_etype=result.element)
        addresses.type = _vector(first.type)  # llvmlite does not know that a vector of indices gives this
        every = _vector(ir.IntType(1))(1)
        name = f"llvm.masked.gather.v{WIDTH}f{rows.dtype.bitwidth}.v{WIDTH}p0"
        return _call(builder, name, result, [addresses, _I32(4), every, result(ir.Undefined)])

    return Lanes(rows.dtype)(rows, Lanes(types.int32), types.intp), emit


@intrinsic
def read(typing: Any, matrix: Any, row: Any, column: Any) -> Intrinsic:
    """`matrix[row, column : column + WIDTH]`, with zeros past the last column."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, ragged, size = _window(context, builder, matrix, *args)
        spare = cgutils.alloca_once(builder, source.type.pointee)
        with builder.if_then(ragged, likely=False):
            builder.store(source.type.pointee(None), spare)
            cgutils.raw_memcpy(builder, spare, source, size, 1)
        return builder.load(builder.select(ragged, spare, source), align=1)

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), emit


@intrinsic
def write(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Intrinsic:
    """`matrix[row, column : column + WIDTH] = lanes`, dropping those past the last column."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, ragged, size = _window(context, builder, matrix, *args[:3])
        spare = cgutils.alloca_once(builder, target.type.pointee)
        builder.store(args[3], builder.select(ragged, spare, target), align=1)
        with builder.if_then(ragged, likely=False):
            cgutils.raw_memcpy(builder, target, spare, size, 1)

    return types.void(matrix, types.intp, types.intp, Lanes(matrix.dtype)), emit


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Intrinsic:
    """Ask for what `read` would read to be brought to the second-level cache. Any address is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.bitcast(_window(context, builder, matrix, *args)[0], cgutils.voidptr_t)
        for offset in range(0, WIDTH * matrix.dtype.bitwidth // 8, CACHE_LINE):
            line = builder.gep(start, [_I32(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, _I32(0), _I32(2), _I32(1)])

    return types.void(matrix, types.intp, types.intp), emit


@intrinsic
def convert(typing: Any, rows: Any, lanes: Any) -> Intrinsic:
    """Floating-point `lanes`, or the bits of half-precision ones, in the type of the array `rows`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, target = args[1], context.get_value_type(signature.return_type)
        if lanes.dtype == FLOAT16:
            value = _from_float16(context, builder, value)
        elif lanes.dtype == BFLOAT16:
            bits = builder.shl(builder.zext(value, _vector(_I32)), _vector(_I32)(16))
            value = builder.bitcast(bits, _vector(ir.FloatType()))
        if value.type == target:
            return value
        return (builder.fpext if rows.dtype == types.float64 else builder.fptrunc)(value, target)

    return Lanes(rows.dtype)(rows, lanes), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Intrinsic:
    """a * b + c."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{WIDTH}f{a.dtype.bitwidth}", args[0].type, args)

    return a(a, a, a), emit


@intrinsic
def add(typing: Any, a: Any, b: Any) -> Intrinsic:
    """a + b, of floating-point lanes."""
    return a(a, a), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def equal(typing: Any, a: Any, b: Any) -> Intrinsic:
    """a == b, of integer lanes."""
    return Lanes(types.boolean)(a, a), lambda context, builder, signature, args: builder.icmp_signed(
        "==", *args
    )


@intrinsic
def exceeds(typing: Any, a: Any, b: Any) -> Intrinsic:
    """a > b, where NaN exceeds every number, as in `torch.max`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.and_(builder.fcmp_unordered(">", *args), builder.fcmp_ordered("ord", args[1], args[1]))

    return Lanes(types.boolean)(a, a), emit


@intrinsic
def where(typing: Any, condition: Any, a: Any, b: Any) -> Intrinsic:
    """a where `condition` holds, and b elsewhere."""
    return a(condition, a, a), lambda context, builder, signature, args: builder.select(*args)


def _vector(element: Any) -> Any:
    return ir.VectorType(element, WIDTH)


def _call(builder: Any, name: str, result: Any, args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _row(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _vector(data.type.pointee).as_pointer()), [row])


def _window(context: Any, builder: Any, array_type: Any, array: Any, row: Any, column: Any) -> Any:
    """The address of `array[row, column]`, whether the row ends within WIDTH of it, and the bytes left."""
    array = context.make_array(array_type)(context, builder, array)
    columns = builder.extract_value(array.shape, 1)
    first = builder.gep(array.data, [builder.add(builder.mul(row, columns), column)])
    left = builder.sub(columns, column)
    return (
        builder.bitcast(first, _vector(first.type.pointee).as_pointer()),
        builder.icmp_signed("<", left, left.type(WIDTH)),
        builder.mul(left, array.itemsize),
    )


def _from_float16(context: Any, builder: Any, bits: Any) -> Any:
    floats, words = _vector(ir.FloatType()), _vector(_I32)
    if "+f16c" in context.codegen().magic_tuple()[2].split(","):
        return builder.fpext(builder.bitcast(bits, _vector(ir.HalfType())), floats)
    # Without that instruction LLVM may call a library routine that numba does not link.
    bits = builder.zext(bits, words)
    sign = builder.shl(builder.and_(bits, words(0x8000)), words(16))
    magnitude = builder.and_(bits, words(0x7FFF))
    finite = builder.icmp_unsigned("<", magnitude, words(0x7C00))
    exponent_offset = builder.select(finite, words((127 - 15) << 23), words((255 - 31) << 23))
    normal = builder.add(builder.shl(magnitude, words(13)), exponent_offset)
    subnormal = builder.bitcast(builder.fmul(builder.sitofp(magnitude, floats), floats(2.0**-24)), words)
    unsigned = builder.select(builder.icmp_unsigned("<", magnitude, words(0x0400)), subnormal, normal)
    return builder.bitcast(builder.or_(sign, unsigned), floats)
