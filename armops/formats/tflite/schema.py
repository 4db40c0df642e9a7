"""The `tflite` package's generated classes, each imported when it is first used.

`import tflite` loads all of its 186 modules, which takes a Pi 4 a modelled 0.11 s; a model needs
about twenty. These copies stay out of `sys.modules`, so the package still imports as usual.
"""

import builtins
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any


def generated(name: str) -> Any:
    """The class of a table or an enumeration, such as "Tensor" or "Padding"."""
    return getattr(_module(f"tflite.{name}"), name)


def names_by_code(enumeration: str) -> dict[int, str]:
    return {code: name for name, code in vars(generated(enumeration)).items() if name[0] != "_"}


@cache
def _module(name: str) -> ModuleType:
    package = find_spec("tflite")
    spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError(f"reading TFLite files needs {name}: pip install tflite")
    module = module_from_spec(spec)
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    spec.loader.exec_module(module)
    return module


def _import(name: str, *arguments: Any) -> ModuleType:
    """Accessors import the tables that they return."""
    return _module(name) if name.startswith("tflite.") else __import__(name, *arguments)
