"""What a translator's Python signature says about the nodes that it can translate.

Positional parameters are the node's inputs and keyword-only ones are its attributes, whose
annotations give the allowed values. So no attribute can be ignored: one that is not a parameter is
unsupported. The keyword `outputs` is no attribute, and receives the number of the node's outputs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from inspect import Parameter, signature
from typing import Any, Literal, TypeVar, get_args, get_origin

import numpy as np

from armops._caching import cached_property
from armops.graph import Array, Tensor
from armops.graph.source import Translator

_Translator = TypeVar("_Translator", bound=Translator)

Ints = tuple[int, ...]
Floats = tuple[float, ...]


def _allows(annotation: Any, value: object) -> bool:
    if annotation is bool:
        return type(value) is int and value in (0, 1)
    if type(annotation) is type:
        return isinstance(value, annotation)
    origin, options = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return type(value) is type(options[0]) and value in options
    if origin is tuple:
        return isinstance(value, tuple) and all(_allows(options[0], item) for item in value)
    if annotation == Array:
        return isinstance(value, np.ndarray)
    return any(_allows(option, value) for option in options)


class Operator:
    """One version of an operator. Its signature is read only if a model uses it."""

    def __init__(
        self,
        translate: Translator,
        since: int,
        outputs: int | None,
        on_values: bool,
        attributes_of: Sequence[Callable[..., object]],
    ) -> None:
        self.translate = translate
        self.since = since
        self.on_values = on_values
        self._most_outputs = outputs
        self._attributes_of = attributes_of

    @cached_property
    def _parameters(self) -> list[Parameter]:
        return list(signature(self.translate).parameters.values())

    @cached_property
    def _keywords(self) -> dict[str, Parameter]:
        shared = [p for other in self._attributes_of for p in signature(other).parameters.values()]
        return {p.name: p for p in (*shared, *self._parameters) if p.kind is p.KEYWORD_ONLY}

    @cached_property
    def _required_attributes(self) -> list[str]:
        required = [name for name, p in self._keywords.items() if p.default is p.empty]
        return [name for name in required if name != "outputs"]

    @cached_property
    def _input_rules(self) -> tuple[list[bool], bool]:
        """Whether each named input is required, and whether any number more may follow."""
        named = [p for p in self._parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        variadic = any(p.kind is p.VAR_POSITIONAL for p in self._parameters)
        return [p.annotation is Tensor for p in named], variadic

    def objections(
        self, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, object]
    ) -> Iterator[str]:
        """Phrases to follow the operator's name, for all that it cannot do for this node."""
        for name, value in attributes.items():
            if name not in self._keywords or name == "outputs":
                yield f"with the attribute {name}"
            elif not _allows(self._keywords[name].annotation, value):
                yield f"with {name}={value!r}"
        for name in self._required_attributes:
            if name not in attributes:
                yield f"without the attribute {name}"
        required, variadic = self._input_rules
        if len(inputs) > len(required) and not variadic:
            yield f"with {len(inputs)} inputs"
        for index, needed in enumerate(required + [variadic] * (len(inputs) - len(required))):
            if needed and not (index < len(inputs) and inputs[index]):
                yield f"without input {index}"
        if self._most_outputs and any(outputs[self._most_outputs :]):
            yield f"with {len(outputs)} outputs"

    def bind(self, outputs: int, attributes: Mapping[str, object]) -> Translator:
        """For a node that met no objection."""
        keywords = {
            name: bool(value) if self._keywords[name].annotation is bool else value
            for name, value in attributes.items()
        }
        if "outputs" in self._keywords:
            keywords["outputs"] = outputs
        return partial(self.translate, **keywords) if keywords else self.translate


class Table(dict[str, list[Operator]]):
    """A module's operators by name, each with its versions."""

    def __call__(
        self,
        *names: str,
        since: int = 1,
        outputs: int | None = 1,
        on_values: bool = False,
        attributes_of: Sequence[Callable[..., object]] = (),
    ) -> Callable[[_Translator], _Translator]:
        """Decorates the translator for opsets from `since` until that of the next version.

        `outputs` is the most that it gives (None for any number). With `attributes_of`, its `**`
        parameter takes the attributes of those other functions.
        """

        def register(translate: _Translator) -> _Translator:
            operator = Operator(translate, since, outputs, on_values, attributes_of)
            for name in names:
                self.setdefault(name, []).append(operator)
            return translate

        return register
