"""Loops over numpy arrays, written in Python and run as machine code.

What numpy cannot do quickly is a recurrence, or five small steps in one pass over memory. Such a
loop is a plain function marked `@kernel`:

    @kernel
    def decay(x: Floats, rate: float) -> None:
        for t in range(1, len(x)):
            x[t] += rate * x[t - 1]

It is translated to LLVM at its first call, and runs without the GIL. Given arrays of Python
objects it runs as it is written, which is how the network computes with exact fractions.

A kernel may use numbers, C-contiguous arrays, their rows and shapes, `for` over a `range`, `if`,
`min`, `max`, `sqrt`, `int`, its module's constants, and functions of its module that keep to the
same and return only in their last line. Indices are not checked, and negative ones do not wrap.

A kernel can also keep sums in vector registers. An argument that is `Fixed` is compiled in as a
constant. With such an n, `x[c : c + n]` is one vector, `[... for i in range(n)]` is n variables,
and a loop `for i in unrolled(n)` can index them.
"""

from __future__ import annotations

import ast
import ctypes
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any, NamedTuple, ParamSpec

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from rulelang.runtime.llvm import compiled

Floats = NDArray[Any]
Integers = NDArray[np.integer[Any]]
_P = ParamSpec("_P")

_INT = ir.IntType(64)
_ELEMENTS = {"f4": ir.FloatType(), "f8": ir.DoubleType()}
_ELEMENTS |= {f"i{size}": ir.IntType(8 * size) for size in (1, 2, 4, 8)}
_FLAGS = ("contract", "nsz", "arcp")
_ARITHMETIC = {
    ast.Add: ("add", "fadd"),
    ast.Sub: ("sub", "fsub"),
    ast.Mult: ("mul", "fmul"),
    ast.Div: (None, "fdiv"),
    ast.BitAnd: ("and_", None),
    ast.RShift: ("ashr", None),
}
_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_compiling = threading.Lock()
unrolled = range


class Fixed(int):
    """A kernel is compiled for each value of such an argument."""


def kernel(function: Callable[_P, None]) -> Callable[_P, None]:
    """Compile the function for each combination of argument types that it is called with."""
    versions: dict[tuple[Any, ...], Callable[..., None]] = {}

    @wraps(function)
    def call(*args: Any) -> None:
        key = tuple(
            [
                (a.dtype, a.ndim, a.flags.c_contiguous)
                if type(a) is np.ndarray
                else type(a) is Fixed and a
                for a in args
            ]
        )
        if key not in versions:
            with _compiling:
                if key not in versions:
                    versions[key] = _compile(function, args)
        versions[key](*args)

    return call  # type: ignore[return-value]


def _compile(function: Callable[..., None], args: Sequence[Any]) -> Callable[..., None]:
    arrays = [a for a in args if type(a) is np.ndarray]
    if any(a.dtype == object for a in arrays):
        return function
    if not all(a.flags.c_contiguous for a in arrays):
        raise TypeError(f"{function.__name__} needs contiguous arrays")
    real = ir.DoubleType() if any(a.dtype == np.float64 for a in arrays) else ir.FloatType()
    scalars = {"int": (_INT, ctypes.c_int64), "float": (ir.DoubleType(), ctypes.c_double)}
    scalars["Fixed"] = scalars["int"]
    types: list[tuple[Any, Any]] = [
        (ir.PointerType(), ctypes.py_object) if type(a) is np.ndarray else scalars[annotation]
        for a, annotation in zip(args, function.__annotations__.values(), strict=False)
    ]
    module = ir.Module()
    target = ir.Function(module, ir.FunctionType(ir.VoidType(), [t for t, _ in types]), "run")
    _Translator(target, real).translate(function, args)
    return compiled(str(module), "run", [c for _, c in types], "all", unroll=False)


class _Array(NamedTuple):
    data: Any
    element: Any
    shape: tuple[Any, ...]


class _Translator:
    """Every integer is an int64, and every float has the type of the float arrays."""

    def __init__(self, target: Any, real: Any) -> None:
        self.target, self.real = target, real
        self.entry = ir.IRBuilder(target.append_basic_block())
        self.code = ir.IRBuilder(target.append_basic_block())
        self.names: dict[str, Any] = {}
        self.constants: dict[str, Any] = {}

    def translate(self, function: Callable[..., None], args: Sequence[Any]) -> None:
        start = self.code.block
        self.inline(function, list(map(self.argument, self.target.args, args)))
        self.code.ret_void()
        self.entry.branch(start)

    def argument(self, value: Any, example: Any) -> Any:
        if type(example) is Fixed:
            return _INT(int(example))
        if type(example) is not np.ndarray:
            return value if value.type == _INT else self.convert(value, self.real)
        # numpy's stable ABI: after the object header come data, ndim and dimensions, a word each.
        header, word, pointer = object.__basicsize__, 8, ir.PointerType()
        data, dimensions = (
            self.code.load(self.offset(value, ir.IntType(8), _INT(at)), typ=pointer)
            for at in (header, header + 2 * word)
        )
        shape = [self.offset(dimensions, _INT, _INT(axis)) for axis in range(example.ndim)]
        sizes = tuple(self.code.load(size, typ=_INT) for size in shape)
        return _Array(data, _ELEMENTS[example.dtype.str[1:]], sizes)

    def offset(self, pointer: Any, element: Any, count: Any) -> Any:
        return self.code.gep(pointer, [count], inbounds=True, source_etype=element)

    def inline(self, function: Any, values: Sequence[Any]) -> Any:
        function = inspect.unwrap(function)
        (tree,) = ast.parse(inspect.getsource(function)).body
        assert isinstance(tree, ast.FunctionDef)
        outer = self.names, self.constants
        self.names, self.constants = {}, function.__globals__
        for parameter, value in zip(tree.args.args, values, strict=True):
            if parameter.annotation and ast.unparse(parameter.annotation) == "Fixed":
                self.names[parameter.arg] = value
            else:
                self.bind(parameter.arg, value)
        *body, last = tree.body
        self.run(body)
        result = self.value(last.value) if isinstance(last, ast.Return) else self.run([last])
        self.names, self.constants = outer
        return result

    def bind(self, name: str, value: Any) -> None:
        if isinstance(value, list):
            for k, each in enumerate(value):
                self.bind(f"{name}[{k}]", each)
        elif isinstance(value, _Array):
            self.names[name] = value
        else:
            if not isinstance(self.names.get(name), ir.AllocaInstr):
                self.names[name] = self.entry.alloca(value.type)
            self.code.store(self.convert(value, self.names[name].allocated_type), self.names[name])

    def named(self, node: ast.expr | None) -> ast.expr | None:
        """Each item of a list is a variable of its own."""
        match node:
            case ast.Subscript(ast.Name(name), index) if f"{name}[0]" in self.names:
                return ast.Name(f"{name}[{self.value(index).constant}]")
        return node

    def each(self, name: str, count: ast.expr) -> Iterator[None]:
        """Makes the name each constant below the count in turn."""
        for k in range(self.value(count).constant):
            self.names[name] = _INT(k)
            yield

    def run(self, statements: Sequence[ast.stmt]) -> Any:
        for statement in statements:
            match statement:
                case ast.Expr(ast.Constant()):
                    pass
                case ast.Expr(call):
                    self.value(call)
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                    for target, value in zip(targets, list(map(self.value, values)), strict=True):
                        self.assign(target, value)
                case ast.Assign([target], value):
                    self.assign(target, self.value(value))
                case ast.AugAssign(target, operator, value):
                    result = self.value(ast.BinOp(target, operator, value))
                    if result.type == self.real:  # A running total may be added in any order.
                        result.flags.append("reassoc")
                    self.assign(target, result)
                case ast.If(test, body, orelse):
                    with self.code.if_else(self.value(test)) as branches:
                        for branch, block in zip(branches, (body, orelse), strict=True):
                            with branch:
                                self.run(block)
                case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), body):
                    given = [_INT(0)] * (len(bounds) == 1) + list(map(self.value, bounds))
                    self.loop(name, [*given, _INT(1)], body)
                case ast.For(ast.Name(name), ast.Call(ast.Name("unrolled"), [count]), body):
                    for _ in self.each(name, count):
                        self.run(body)
                case _:
                    raise SyntaxError(f"a kernel cannot run `{ast.unparse(statement)}`")

    def loop(self, name: str, bounds: Sequence[Any], body: Sequence[ast.stmt]) -> None:
        test, inside, after = (self.target.append_basic_block() for _ in range(3))
        self.bind(name, bounds[0])
        self.code.branch(test)
        self.code.position_at_end(test)
        index = self.code.load(self.names[name])
        self.code.cbranch(self.code.icmp_signed("<", index, bounds[1]), inside, after)
        self.code.position_at_end(inside)
        self.run(body)
        self.bind(name, self.code.add(index, bounds[2], flags=["nsw"]))
        self.code.branch(test)
        self.code.position_at_end(after)

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(variable := self.named(target), ast.Name):
            self.bind(variable.id, value)
        else:
            assert isinstance(target, ast.Subscript)
            cell = self.index(target)
            alignment = 1 if isinstance(cell.element, ir.VectorType) else None
            self.code.store(self.convert(value, cell.element), cell.data, alignment)

    def index(self, node: ast.Subscript) -> _Array:
        data, element, shape = self.value(node.value)
        for index in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            match index:
                case ast.Slice(ast.expr() as first, ast.BinOp(_, ast.Add(), lanes)):
                    vector = ir.VectorType(element, self.value(lanes).constant)
                    return _Array(self.offset(data, element, self.value(first)), vector, ())
            count, shape = self.value(index), shape[1:]
            for size in shape:
                count = self.code.mul(count, size, flags=["nsw"])
            data = self.offset(data, element, count)
        return _Array(data, element, shape)

    def value(self, node: ast.expr | None) -> Any:
        code = self.code
        match node := self.named(node):
            case ast.Constant(number):
                return (self.real if isinstance(number, float) else _INT)(number)
            case ast.Name(name) if name not in self.names:
                return self.value(ast.Constant(self.constants[name]))
            case ast.Name(name):
                held = self.names[name]
                return code.load(held) if isinstance(held, ir.AllocaInstr) else held
            case ast.ListComp(item, [ast.comprehension(ast.Name(name), ast.Call(_, [count]))]):
                return [self.value(item) for _ in self.each(name, count)]
            case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(axis)):
                return self.value(array).shape[axis]
            case ast.Subscript():
                cell = self.index(node)
                if cell.shape:
                    return cell
                if isinstance(cell.element, ir.VectorType):
                    return code.load(cell.data, typ=cell.element, align=1)
                wide = _INT if isinstance(cell.element, ir.IntType) else self.real
                return self.convert(code.load(cell.data, typ=cell.element), wide)
            case ast.UnaryOp(ast.USub(), operand):
                return self.value(ast.BinOp(ast.Constant(0), ast.Sub(), operand))
            case ast.BinOp(left, operator, right):
                whole, fractional = _ARITHMETIC[type(operator)]
                a, b = self.alike(left, right)
                if whole and a.type == _INT:
                    return getattr(code, whole)(a, b)
                if a.type == _INT:
                    a, b = self.convert(a, self.real), self.convert(b, self.real)
                return getattr(code, str(fractional))(a, b, flags=_FLAGS)
            case ast.Compare(left, [relation], [right]):
                return self.compare(_RELATIONS[type(relation)], *self.alike(left, right))
            case ast.BoolOp(operator, [left, right]):
                combine = code.and_ if isinstance(operator, ast.And) else code.or_
                return combine(self.value(left), self.value(right))
            case ast.IfExp(test, left, right):
                a, b = self.alike(left, right)
                if isinstance(a, _Array):
                    return a._replace(data=code.select(self.value(test), a.data, b.data))
                return code.select(self.value(test), a, b)
            case ast.Call(ast.Name("min" | "max" as name), [left, right]):
                a, b = self.alike(left, right)
                return code.select(self.compare(">" if name == "min" else "<", a, b), b, a)
            case ast.Call(ast.Name("len"), [array]):
                return self.value(array).shape[0]
            case ast.Call(ast.Name("int"), [operand]):
                number = self.value(operand)
                return number if number.type == _INT else code.fptosi(number, _INT)
            case ast.Call(ast.Name("sqrt"), [operand]):
                root = self.target.module.declare_intrinsic("llvm.sqrt", [self.real])
                return code.call(root, [self.value(operand)])
            case ast.Call(ast.Name(name), operands):
                return self.inline(self.constants[name], list(map(self.value, operands)))
        raise SyntaxError(f"a kernel cannot compute `{node and ast.unparse(node)}`")

    def compare(self, relation: str, a: Any, b: Any) -> Any:
        return (self.code.icmp_signed if a.type == _INT else self.code.fcmp_ordered)(relation, a, b)

    def alike(self, left: ast.expr, right: ast.expr) -> tuple[Any, Any]:
        a, b = self.value(left), self.value(right)
        if isinstance(a, _Array) or a.type == b.type:
            return a, b
        common = next((x.type for x in (a, b) if isinstance(x.type, ir.VectorType)), self.real)
        return self.convert(a, common), self.convert(b, common)

    def convert(self, value: Any, to: Any) -> Any:
        if value.type == to:
            return value
        if isinstance(to, ir.VectorType):
            first = self.code.insert_element(to(None), self.convert(value, to.element), _INT(0))
            everywhere = ir.VectorType(ir.IntType(32), to.count)(None)
            return self.code.shuffle_vector(first, first, everywhere)
        if isinstance(to, ir.IntType):
            return (self.code.sext if to.width > value.type.width else self.code.trunc)(value, to)
        if isinstance(value.type, ir.IntType):
            return self.code.sitofp(value, to)
        return (self.code.fpext if to == ir.DoubleType() else self.code.fptrunc)(value, to)
