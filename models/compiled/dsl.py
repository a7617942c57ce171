"""Lets a kernel be written as a Python function on vectors.

The function runs once, and each operation in it writes an LLVM instruction. So Python's own loops
are unrolled, and only `Code.range` is a loop at run time. No sum is reordered or fused unasked.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from models.compiled.targets import Target

_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_POINTER = ir.PointerType()


class Code:
    """Builds one LLVM function."""

    def __init__(self, name: str, kinds: Sequence[type["Pointer | Index"]], target: Target) -> None:
        types = [_POINTER if kind is Pointer else _INT64 for kind in kinds]
        function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), types), name)
        self.lanes, self.features = target.lanes, target.features
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.vector_type = ir.VectorType(_FLOAT, target.lanes)
        self.parameters = [kind(self, arg) for kind, arg in zip(kinds, function.args, strict=True)]

    def finish(self) -> str:
        """Return the function as LLVM assembly."""
        self.builder.ret_void()
        return str(self.builder.module)

    def range(self, count: "Index | int") -> Iterator["Index"]:
        builder = self.builder
        before = builder.block
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        counter = builder.phi(_INT64)
        counter.add_incoming(_INT64(0), before)
        builder.cbranch(builder.icmp_signed("<", counter, _index(count)), body, after)
        builder.position_at_end(body)
        yield Index(self, counter)
        counter.add_incoming(builder.add(counter, _INT64(1)), builder.block)
        builder.branch(test)
        builder.position_at_end(after)

    def when(self, condition: "Condition") -> AbstractContextManager[Any]:
        block: AbstractContextManager[Any] = self.builder.if_then(condition.value, likely=True)
        return block

    def vector(self, value: "Vector | float") -> "Vector":
        if isinstance(value, Vector):
            return value
        return Vector(self, self.vector_type([float(value)] * self.lanes))

    def variable(self) -> "Pointer":
        """Make a vector that starts at zero and outlives a loop iteration, in a register."""
        with self.builder.goto_entry_block():
            place = self.builder.alloca(self.vector_type)
        place.type = _POINTER
        variable = Pointer(self, place)
        variable[0] = self.vector(0)
        return variable

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [each.type for each in arguments])
        module = self.builder.module
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.builder.call(function, arguments)


@dataclass(frozen=True)
class _Value:
    code: Code
    value: Any


class Condition(_Value):
    def choose(self, chosen: "Pointer", otherwise: "Pointer") -> "Pointer":
        return Pointer(
            self.code, self.code.builder.select(self.value, chosen.value, otherwise.value)
        )


class Index(_Value):
    def __add__(self, other: "Index | int") -> "Index":
        return Index(self.code, self.code.builder.add(self.value, _index(other)))

    def __sub__(self, other: "Index | int") -> "Index":
        return Index(self.code, self.code.builder.sub(self.value, _index(other)))

    def __mul__(self, other: "Index | int") -> "Index":
        return Index(self.code, self.code.builder.mul(self.value, _index(other)))

    def __floordiv__(self, other: "Index | int") -> "Index":
        return Index(self.code, self.code.builder.udiv(self.value, _index(other)))

    def is_below(self, limit: "Index | int") -> Condition:
        """A negative number is not: it counts as huge."""
        return Condition(self.code, self.code.builder.icmp_unsigned("<", self.value, _index(limit)))

    def at_most(self, limit: "Index | int") -> "Index":
        return Index(self.code, self.code.call("llvm.umin.i64", _INT64, self.value, _index(limit)))


class Vector(_Value):
    def __add__(self, other: "Vector | float") -> "Vector":
        return self._with(self.code.builder.fadd, other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._with(self.code.builder.fsub, other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._with(self.code.builder.fmul, other)

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._with(self.code.builder.fdiv, other)

    def times_plus(self, factor: "Vector | float", term: "Vector | float") -> "Vector":
        return self._intrinsic("fma", factor, term)

    def at_least(self, other: "Vector | float") -> "Vector":
        builder, least = self.code.builder, self.code.vector(other).value
        is_more = builder.fcmp_ordered(">", self.value, least)
        return Vector(self.code, builder.select(is_more, self.value, least))

    def rounded(self) -> "Vector":
        return self._intrinsic("roundeven")

    def _with(self, instruction: Callable[..., Any], other: "Vector | float") -> "Vector":
        return Vector(self.code, instruction(self.value, self.code.vector(other).value))

    def _intrinsic(self, name: str, *others: "Vector | float") -> "Vector":
        code = self.code
        values = [code.vector(each).value for each in (self, *others)]
        return Vector(code, code.call(f"llvm.{name}.v{code.lanes}f32", code.vector_type, *values))


class Pointer(_Value):
    """Points to float32 numbers. Indexing reads or writes the vector that starts at that number."""

    def __add__(self, offset: Index | int) -> "Pointer":
        moved = self.code.builder.gep(self.value, [_index(offset)], source_etype=_FLOAT)
        return Pointer(self.code, moved)

    def __getitem__(self, offset: Index | int) -> Vector:
        code = self.code
        return Vector(code, code.builder.load((self + offset).value, align=4, typ=code.vector_type))

    def __setitem__(self, offset: Index | int, vector: Vector) -> None:
        self.code.builder.store(vector.value, (self + offset).value, align=4)

    def repeated(self) -> Vector:
        """Broadcast the number here to every lane."""
        builder, kind = self.code.builder, self.code.vector_type
        first = builder.insert_element(kind(None), builder.load(self.value, typ=_FLOAT), _INT32(0))
        everywhere = ir.VectorType(_INT32, kind.count)(None)
        return Vector(self.code, builder.shuffle_vector(first, first, everywhere))

    def store_sum(self, vector: Vector) -> None:
        """Store one number here: the sum of the lanes, made by adding halves."""
        builder, value = self.code.builder, vector.value
        while half := value.type.count // 2:
            picks = (ir.VectorType(_INT32, half)(list(range(n, n + half))) for n in (0, half))
            value = builder.fadd(*(builder.shuffle_vector(value, value, each) for each in picks))
        builder.store(value, self.value, align=4)

    def add_to_doubles(self, offset: Index, vector: Vector) -> None:
        """Add to float64 numbers, which keep a long sum precise."""
        builder, kind = self.code.builder, ir.VectorType(ir.DoubleType(), self.code.lanes)
        place = (self + offset * 2).value
        total = builder.fadd(
            builder.load(place, align=8, typ=kind), builder.fpext(vector.value, kind)
        )
        builder.store(total, place, align=8)

    def prefetch(self) -> None:
        """Prefetch into the second-level cache. This is harmless at any address."""
        self.code.call("llvm.prefetch.p0", ir.VoidType(), self.value, *map(_INT32, (0, 2, 1)))

    def run(self, *arguments: "Pointer | Index | int") -> None:
        """Call the kernel whose `Kernel.address` this is."""
        values = [each.value if isinstance(each, Pointer) else _index(each) for each in arguments]
        signature = ir.FunctionType(ir.VoidType(), [each.type for each in values])
        kernel = ir.FormattedConstant(signature.as_pointer(), self.value.get_reference())
        kernel.function_type = signature
        self.code.builder.call(kernel, values)


def _index(value: Index | int) -> ir.Value:
    return value.value if isinstance(value, Index) else _INT64(value)
