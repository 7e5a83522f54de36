"""A block made from a symbol, such as a model that was exported or published."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .. import symbol
from .._core.errors import ArgumentError, UnknownShapeError
from .._core.spec import FLOAT32, UNKNOWN
from .._core.tensor import Tensor
from .._core.tree import flatten, unflatten
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.private_names import SymbolBlockNames
from .._mxnet.symbol import Symbol, is_free
from .._mxnet.symbol.graph import briefly, names_of
from .._mxnet.symbol.run import Runner
from .._mxnet.symbol.solver import Solver
from .._mxnet.symbol_format import nodes
from .._mxnet.symbol_format.nodes import node_of
from . import _saving
from ._hybrid import HybridBlock
from ._parameter import Parameter

#: A variable carries no initialiser, so the end of its name decides.
_INITIALIZERS = {"bias": "zeros", "beta": "zeros", "mean": "zeros", "gamma": "ones", "var": "ones"}


class SymbolBlock(SymbolBlockNames, HybridBlock):
    """Runs a symbol. Every variable that is not an input becomes a parameter of that name.

    Parameters
    ----------
    outputs : Symbol or list of Symbol
    inputs : Symbol or list of Symbol
        The variables that stand for the arguments of a call, in order.
    params : ParameterDict, optional
        Parameters to share, such as those of the block that made `outputs`.
    """

    def __init__(self, outputs: Any, inputs: Any, params: Mapping[str, Any] | None = None) -> None:
        super().__init__(prefix="")
        self._symbol = symbol.Group(flatten(outputs, Handle)[0])
        alone = [outputs] if isinstance(outputs, Symbol) else outputs
        is_nested = any(isinstance(each, (list, tuple)) for each in alone)
        self._nesting = flatten(outputs, Handle)[1] if is_nested else None
        given = symbol.Group(flatten(inputs, Handle)[0])
        if not all(nodes.is_variable(node_of(head)) for head in given._heads):
            raise ArgumentError("the inputs of a SymbolBlock must be variables, from mx.sym.var")
        self._input_names = given.list_outputs()
        self._runner: Runner | None = None
        layout = self._symbol._layout
        hints, states = Solver(layout.nodes).solve_dtypes(), set(layout.states)
        for variable in layout.inputs:
            name = node_of(variable).name
            if name not in self._input_names and name not in self._reg_params:
                is_shared = params is not None and name in params
                parameter = params[name] if is_shared else _parameter(variable, hints, states)  # type: ignore[index]
                self._naming.params[name] = self._reg_params[name] = parameter

    @staticmethod
    def imports(
        symbol_file: Any,
        input_names: Any,
        param_file: Any = None,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        device: Any = None,
    ) -> SymbolBlock:
        """Load the files that `export` wrote, here or in MXNet.

        `input_names` is "data" for one input, or ["data0", "data1", ...] for several.
        """
        names = [input_names] if isinstance(input_names, str) else list(input_names)
        graph = symbol.load(symbol_file)
        block = SymbolBlock(graph, [symbol.var(name) for name in names])
        if param_file is not None:
            saved, label = _saving.read(param_file)
            unfed = [name for name in block._reg_params if name not in saved]
            if unfed and (unknown := sorted(set(names) - set(graph.list_inputs()))):
                hint = f"Its inputs seem to be {briefly(unfed)}."
                raise ArgumentError(f"{symbol_file} has no input {briefly(unknown)}", hint)
            if unfed and not allow_missing and all(name.endswith("label") for name in unfed):
                raise _saving.LoadError(
                    f"cannot load {label}: it is missing {briefly(unfed)}",
                    hint="A label is an input. Add it to input_names; to predict, feed it zeros.",
                )
            options = _saving.Options(ctx, device, allow_missing, ignore_extra, True, "saved")
            _saving.load(block._reg_params, saved, label, options)
        return block

    def forward(self, *args: Any) -> Any:
        """Run the graph, which is always compiled."""
        first, fed = self._first_array(args, {}), self._feeds(args)
        runner, device = self._compiled(), first._tensor.device
        inputs = [
            fed[name] if name in fed else self._reg_params[name]._tensor_on(device)
            for name in names_of(runner.variables)
        ]
        outputs = list(map(type(first)._wrap, runner(inputs)))
        if self._nesting is not None:
            return unflatten(self._nesting, outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def infer_shape(self, *args: Any) -> None:
        """Work out the unknown sizes of the parameters from the inputs."""
        layout, fed = self._compiled().layout, self._feeds(args)
        if any(tensor.spec is UNKNOWN for tensor in fed.values()) or is_free(args[0]):
            raise UnknownShapeError("the shapes of the inputs are not known")
        shapes, dtypes, own = dict[Tensor, Any](), {}, {}
        for variable, name in zip(layout.inputs, names_of(layout.inputs), strict=True):
            if name in fed:
                shapes[variable], dtypes[variable] = fed[name].shape, fed[name].dtype
            else:
                parameter = own[variable] = self._reg_params[name]
                dtypes[variable] = parameter._dtype
                if parameter._shape_is_known:
                    shapes[variable] = parameter._shape
        solver = Solver(layout.nodes, shapes, dtypes).solve()
        for variable, parameter in own.items():
            if solver.spec(variable) is not UNKNOWN:
                parameter.shape = solver.spec(variable).shape

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """As a child it leaves out what its names all begin with, such as `ssd0_`, as in MXNet.

        That is another number each time that the network is built.
        """
        found = super()._collect_params_with_prefix(prefix)
        if not prefix:
            return found
        shared = f"{prefix}.{os.path.commonprefix(list(self._reg_params))}"  # noqa: RUF071
        return {
            f"{prefix}.{name.removeprefix(shared)}" if name.startswith(shared) else name: parameter
            for name, parameter in found.items()
        }

    def _feeds(self, args: Any) -> dict[str, Tensor]:
        arrays = flatten(args, Handle)[0]
        if len(arrays) != len(self._input_names):
            raise ArgumentError(f"got {len(arrays)} arrays for the inputs {self._input_names}")
        return {name: x._tensor for name, x in zip(self._input_names, arrays, strict=True)}

    def _compiled(self) -> Runner:
        if self._runner is None:
            layout = self._symbol._layout
            vars(self)["_runner"] = Runner(layout, layout.inputs)
        return vars(self)["_runner"]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_runner": None}

    def __repr__(self) -> str:
        return f"SymbolBlock(\n  {', '.join(self._input_names)} -> {self._symbol!r}\n)"


def _parameter(variable: Tensor, hints: Solver, states: set[Tensor]) -> Parameter:
    node, shape = node_of(variable), hints.shapes[variable]
    is_constant = variable in states or nodes.CONSTANT in node.notes
    return Parameter(
        node.name,
        shape=shape and tuple(size or -1 for size in shape),
        dtype=hints.dtypes.get(variable, FLOAT32),
        init=_INITIALIZERS.get(node.name.replace(".", "_").rpartition("_")[2]),
        allow_deferred_init=True,
        differentiable=not is_constant,
    )
