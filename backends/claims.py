"""The language of `expect`: exact integer arithmetic on the inputs. The text is parsed, never run as Python."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from ..model.errors import InputError
from . import rings
from .rings import Exact, Matmul

_FUNCTIONS: dict[str, tuple[int, Callable[..., Exact]]] = {
    "cyclic": (2, rings.cyclic),
    "negacyclic": (2, rings.negacyclic),
    "mlkem_ntt": (1, rings.MLKEM.forward),
    "mlkem_intt": (1, rings.MLKEM.inverse),
    "mlkem_basemul": (2, rings.MLKEM.base_product),
    "mldsa_ntt": (1, rings.MLDSA.forward),
    "mldsa_intt": (1, rings.MLDSA.inverse),
}
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
MAX_LENGTH = 4000


def suggestion(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word, known, 1)
    return f"did you mean {close[0]}?" if close else f"the choices are {', '.join(known) or 'none'}"


def old_name(name: str) -> str:
    """What a claim calls the starting contents of an output."""
    return f"old({name})"


@dataclass(frozen=True)
class Formula:
    text: str

    def evaluate(self, values: Mapping[str, Exact], matmul: Matmul = rings.exact_matmul) -> Exact:
        if len(self.text) > MAX_LENGTH:
            raise InputError(f"expect is longer than {MAX_LENGTH} characters")
        try:
            return _evaluate(ast.parse(" ".join(self.text.split()), mode="eval").body, values, matmul)
        except SyntaxError as error:
            raise InputError(f"expect = {self.text!r} cannot be parsed: {error.msg}") from None
        except RecursionError:
            raise InputError("expect is nested too deeply") from None


def _evaluate(node: ast.expr, values: Mapping[str, Exact], matmul: Matmul) -> Exact:
    def apply(function: Callable[..., Exact], *arguments: ast.expr) -> Exact:
        operands = [_evaluate(argument, values, matmul) for argument in arguments]
        try:
            return np.asarray(function(*operands), object)
        except (ValueError, IndexError):
            shapes = " and ".join(str(list(operand.shape)) for operand in operands)
            raise InputError(f"in expect, {ast.unparse(node)} does not work on the shapes {shapes}") from None

    match node:
        case ast.Constant(value=value) if type(value) is int:
            return np.array(value, object)
        case ast.Name(id=name) if name in values:
            return values[name]
        case ast.Name(id=name) if old_name(name) in values:
            raise InputError(f"expect uses {name}, which the kernel changes: write old({name}) for what it starts with")
        case ast.Name(id=name):
            raise InputError(
                f"expect uses {name}, which is not an input, fixed data or a scalar, or is real-valued and so needs a "
                f"tolerance: {suggestion(name, values)}"
            )
        case ast.Call(func=ast.Name(id="old"), args=[ast.Name(id=name)], keywords=[]) if old_name(name) in values:
            return values[old_name(name)]
        case ast.Call(func=ast.Name(id="old")):
            raise InputError(
                f"expect uses {ast.unparse(node)}, but old takes the name of an output with input = true or data, "
                "and a real-valued one needs a tolerance"
            )
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return apply(lambda a: a * (-1 if isinstance(sign, ast.USub) else 1), operand)
        case ast.BinOp(left=left, op=ast.MatMult(), right=right):
            return apply(matmul, left, right)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return apply(_OPERATORS[type(op)], left, right)
        case ast.Attribute(value=operand, attr="T"):
            return apply(np.transpose, operand)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if name not in _FUNCTIONS:
                raise InputError(f"expect calls {name}, which is not a known function: {suggestion(name, _FUNCTIONS)}")
            count, function = _FUNCTIONS[name]
            if len(arguments) != count:
                raise InputError(f"in expect, {name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
            return apply(lambda *operands: function(matmul, *operands), *arguments)
    hint = " For a congruence, set modulus." if isinstance(getattr(node, "op", None), ast.Mod) else ""
    raise InputError(
        f"expect cannot contain {ast.unparse(node)!r}: it has names, integers, + - * @, .T, parentheses "
        f"and old, {', '.join(_FUNCTIONS)}.{hint}"
    )
