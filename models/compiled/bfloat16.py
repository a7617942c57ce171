"""Multiplies bfloat16 numbers and sums them in float32. Two such numbers take one float32's place.

A target without the instructions gets the same arithmetic spelt out, so any machine can test it.
"""

from llvmlite import binding, ir

from models.compiled.dsl import Code, Pointer, Vector
from models.compiled.targets import AVX512, Target, usable_targets

_FEATURE = "avx512bf16"
AVX512_BF16 = Target("AVX-512 BF16", (*AVX512.features, "avx512bw", _FEATURE), AVX512.lanes)


class _Bfloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT = _Bfloat()  # llvmlite lacks the type.


def is_faster_here() -> bool:
    """Only AMD's processors have `sse4a`. On Intel's, the gain has not been measured."""
    if AVX512 not in usable_targets():
        return False
    return all(map(binding.get_host_cpu_features().get, (*AVX512_BF16.features, "sse4a")))


def store_rounded(place: Pointer, vector: Vector) -> None:
    """Store the vector as bfloat16, in half as much memory."""
    code, builder = place.code, place.code.builder
    if _FEATURE in code.features:
        halves = ir.VectorType(_BFLOAT, code.lanes)
        rounded = code.call("llvm.x86.avx512bf16.cvtneps2bf16.512", halves, vector.value)
    else:
        bits, sixteen = _bits(vector), _integers(code, 16)
        to_even = builder.and_(builder.lshr(bits, sixteen), _integers(code, 1))
        bits = builder.add(builder.add(bits, _integers(code, 0x7FFF)), to_even)
        halves = ir.VectorType(ir.IntType(16), code.lanes)
        rounded = builder.trunc(builder.lshr(bits, sixteen), halves)
    builder.store(rounded, place.value, align=2)


def pairs_times_plus(pairs: Vector, factors: Vector, term: Vector) -> Vector:
    """In each lane, both products are added to the term."""
    code = pairs.code
    if _FEATURE not in code.features:
        for number, factor in zip(_halves(pairs), _halves(factors), strict=True):
            term = number.times_plus(factor, term)
        return term
    halves = ir.VectorType(_BFLOAT, 2 * code.lanes)
    both = [code.builder.bitcast(each.value, halves) for each in (pairs, factors)]
    name = "llvm.x86.avx512bf16.dpbf16ps.512"
    return Vector(code, code.call(name, code.vector_type, term.value, *both))


def _halves(pairs: Vector) -> list[Vector]:
    code, builder, bits = pairs.code, pairs.code.builder, _bits(pairs)
    upper = builder.and_(bits, _integers(code, -(2**16)))
    lower = builder.shl(bits, _integers(code, 16))
    return [Vector(code, builder.bitcast(each, code.vector_type)) for each in (upper, lower)]


def _bits(vector: Vector) -> ir.Value:
    return vector.code.builder.bitcast(vector.value, _integers(vector.code, 0).type)


def _integers(code: Code, value: int) -> ir.Constant:
    return ir.VectorType(ir.IntType(32), code.lanes)([value] * code.lanes)
