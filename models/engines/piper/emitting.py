"""Writes LLVM functions in something like Python's own notation.

Running such code computes nothing: each operator, `for` and `with` emits its instructions once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

WHOLE, FLOAT, ADDRESS = ir.IntType(64), ir.FloatType(), ir.PointerType()
_SMALL = ir.IntType(32)


@dataclass(frozen=True)
class _Value:
    builder: Any
    value: Any

    def _operands(self, other: "_Value | float") -> tuple[Any, Any]:
        return self.value, other.value if isinstance(other, _Value) else self.value.type(other)


class Whole(_Value):
    def __add__(self, other: "Whole | int") -> "Whole":
        return Whole(self.builder, self.builder.add(*self._operands(other)))

    def __sub__(self, other: "Whole | int") -> "Whole":
        return Whole(self.builder, self.builder.sub(*self._operands(other)))

    def __mul__(self, other: "Whole | int") -> "Whole":
        return Whole(self.builder, self.builder.mul(*self._operands(other)))

    def __floordiv__(self, other: "Whole | int") -> "Whole":
        return Whole(self.builder, self.builder.udiv(*self._operands(other)))

    def is_below(self, limit: "Whole | int") -> Any:
        """A negative number is not: it counts as huge."""
        return self.builder.icmp_unsigned("<", *self._operands(limit))

    def at_most(self, limit: "Whole | int") -> "Whole":
        return Whole(
            self.builder, self.builder.select(self.is_below(limit), *self._operands(limit))
        )


class Vector(_Value):
    """A product and the sum that takes it become one instruction."""

    def __add__(self, other: "Vector") -> "Vector":
        return self._apply(self.builder.fadd, other)

    def __sub__(self, other: "Vector") -> "Vector":
        return self._apply(self.builder.fsub, other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._apply(self.builder.fmul, other)

    def at_least(self, other: "Vector") -> "Vector":
        is_more = self.builder.fcmp_ordered(">", self.value, other.value)
        return Vector(self.builder, self.builder.select(is_more, self.value, other.value))

    def _apply(self, instruction: Any, other: "Vector | float") -> "Vector":
        return Vector(self.builder, instruction(*self._operands(other), flags=["contract"]))


class Floats(_Value):
    """The address of a float. Adding to it moves by floats."""

    def __add__(self, count: Whole | int) -> "Floats":
        offset = count.value if isinstance(count, Whole) else WHOLE(count)
        return Floats(self.builder, self.builder.gep(self.value, [offset], source_etype=FLOAT))

    def unless(self, condition: Any, other: "Floats") -> "Floats":
        return Floats(self.builder, self.builder.select(condition, other.value, self.value))


class Function:
    def __init__(self, module: Any, name: str, kinds: Sequence[type], lanes: int) -> None:
        types = [ADDRESS if kind is Floats else WHOLE for kind in kinds]
        self._function = ir.Function(module, ir.FunctionType(ir.VoidType(), types), name)
        self._builder = ir.IRBuilder(self._function.append_basic_block())
        self._vector = ir.VectorType(FLOAT, lanes)
        self.arguments: list[Any] = [
            kind(self._builder, each) for kind, each in zip(kinds, self._function.args, strict=True)
        ]

    def end(self) -> None:
        self._builder.ret_void()

    def whole(self, number: int) -> Whole:
        return Whole(self._builder, WHOLE(number))

    def call(self, other: "Function", *arguments: Whole | Floats) -> None:
        self._builder.call(other._function, [each.value for each in arguments])

    def when(self, condition: Any) -> AbstractContextManager[Any]:
        block: AbstractContextManager[Any] = self._builder.if_then(condition, likely=True)
        return block

    def range(self, stop: Whole | int, step: int = 1) -> Iterator[Whole]:
        """From zero. The body runs at least once."""
        builder, before = self._builder, self._builder.block
        body = builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        counter = builder.phi(WHOLE)
        counter.add_incoming(WHOLE(0), before)
        yield Whole(builder, counter)
        following = Whole(builder, counter) + step
        counter.add_incoming(following.value, builder.block)
        after = builder.append_basic_block()
        builder.cbranch(following.is_below(stop), body, after)
        builder.position_at_end(after)

    def accumulate(
        self, count: int, stop: Whole, add: Callable[[Whole, list[Vector]], list[Vector]]
    ) -> list[Vector]:
        """`count` sums, kept in registers while `add` is applied for each number below `stop`."""
        builder, before = self._builder, self._builder.block
        for number in self.range(stop):
            carried = [builder.phi(self._vector) for _ in range(count)]
            sums = add(number, [Vector(builder, each) for each in carried])
            for each, total in zip(carried, sums, strict=True):
                each.add_incoming(self._vector(None), before)
                each.add_incoming(total.value, builder.block)
        return sums

    def load(self, source: Floats) -> Vector:
        return Vector(self._builder, self._builder.load(source.value, typ=self._vector, align=4))

    def repeat(self, source: Floats) -> Vector:
        """One float in every lane."""
        builder, nothing = self._builder, self._vector(ir.Undefined)
        first = builder.insert_element(nothing, builder.load(source.value, typ=FLOAT), _SMALL(0))
        everywhere = ir.VectorType(_SMALL, self._vector.count)(None)
        return Vector(builder, builder.shuffle_vector(first, nothing, everywhere))

    def store(self, target: Floats, vector: Vector) -> None:
        self._builder.store(vector.value, target.value, align=4)

    def prefetch(self, source: Floats) -> None:
        """Into the second-level cache. Any address will do: it never faults."""
        kind = ir.FunctionType(ir.VoidType(), [ADDRESS, _SMALL, _SMALL, _SMALL])
        intrinsic = self._function.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        self._builder.call(intrinsic, [source.value, _SMALL(0), _SMALL(2), _SMALL(1)])
