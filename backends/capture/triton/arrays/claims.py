"""Turns a claim about a kernel's arguments into one about the buffers that hold them."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .....model.errors import InputError
from ....cases.claims.language import old_name
from ....cases.claims.parsing import parsed
from ....cases.declarations import Buffer, Output
from .views import Index, View

_REFERENCE_PREFIX = "reference_"


@dataclass
class Translation(ast.NodeTransformer):
    views: Mapping[str, View]
    written: Collection[str]
    constants: Mapping[str, int]
    buffers: Mapping[str, Buffer]

    def formula(self, text: str) -> str:
        with parsed("expect", text, names={*self.views, *self.constants, *self.buffers}) as tree:
            # The uses of a named part share a node, which must not be translated twice.
            written_out = ast.parse(ast.unparse(tree), mode="eval")
        return ast.unparse(self.visit(written_out))

    def function(self, expect: Callable[..., Any], claimed: View, index: Index) -> Callable[..., Any]:
        """The result takes buffers, and gives the elements that `index` selects."""
        sources = {name: self._source(name) for name in inspect.signature(expect).parameters}

        def translated(**buffers: Any) -> Any:
            arguments: dict[str, Any] = {name: self.constants[name] for name in sources if name in self.constants}
            for name, (source, view) in sources.items():
                if source in buffers:
                    arguments[name] = view.of(buffers[source]) if view else buffers[source]
            result = np.asarray(expect(**arguments), object)
            try:
                return claimed.array_for_index(result, index)
            except ValueError:
                raise InputError(f"expect has shape {list(result.shape)}, not {list(claimed.shape)}") from None

        parameters = {
            source: inspect.Parameter(source, inspect.Parameter.KEYWORD_ONLY, default=parameter.default)
            for (source, _), parameter in zip(sources.values(), inspect.signature(expect).parameters.values())
            if parameter.name not in self.constants
        }
        translated.__name__ = getattr(expect, "__name__", "expect")
        translated.__signature__ = inspect.Signature(list(parameters.values()))  # pyright: ignore[reportFunctionMemberAccess]
        return translated

    def _source(self, parameter: str) -> tuple[str, View | None]:
        for prefix in ("", _REFERENCE_PREFIX):
            if parameter.startswith(prefix) and (name := parameter.removeprefix(prefix)) in self.views:
                view = self.view_named(name)
                return prefix + view.buffer, view
        return parameter, None

    def view_named(self, name: str) -> View:
        view = self.views[name]
        if view.dtype != (dtype := self.buffers[view.buffer].dtype):
            raise InputError(
                f"{name} is {view.dtype.name}, and shares its memory with {dtype.name}, which is what the case holds: "
                f"name {view.buffer} in its place"
            )
        return view

    def _viewed(self, name: str, source: str) -> ast.expr:
        view = self.view_named(name)
        shape = self.buffers[view.buffer].shape
        if (formula := view.formula(source, shape)) is None:
            raise InputError(
                f"{name} has strides {list(view.strides)}, which no slice gives: write the claim over {view.buffer}, "
                f"whose shape is {list(shape)}, or as a function"
            )
        return ast.parse(formula, mode="eval").body

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.constants:
            return ast.parse(str(int(self.constants[node.id])), mode="eval").body
        if node.id not in self.views:
            return node
        buffer = self.views[node.id].buffer
        if node.id in self.written:
            raise InputError(f"expect uses {node.id}, which the kernel changes: write old({node.id}) for its start")
        return self._viewed(node.id, old_name(buffer) if isinstance(self.buffers[buffer], Output) else buffer)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(func=ast.Name(id="old" | "reference" as function), args=[ast.Name(id=name)]):
                return self._viewed(name, f"{function}({self.views[name].buffer})") if name in self.views else node
            case ast.Call(func=ast.Name(id="polymul"), args=[a, b, modulus]):
                # There x is the indeterminate, even if an argument has that name.
                constants = Translation({}, (), {k: v for k, v in self.constants.items() if k != "x"}, {})
                node.args = [self.visit(a), self.visit(b), constants.visit(modulus)]
                return node
        node.func = node.func if isinstance(node.func, ast.Name) else self.visit(node.func)
        node.args, node.keywords = list(map(self.visit, node.args)), list(map(self.visit, node.keywords))
        return node
