"""A stand-in for `onnxruntime`: `from armops.compat import onnxruntime` is a script's one change.

Of the options, only `intra_op_num_threads` has an effect. The rest tune ONNX Runtime's own
machinery and never its results, so they are kept and read back as they were set.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import armops
from armops.formats.onnx.dtypes import dtype_name
from armops.graph import Array
from armops.graph.source import TensorInfo

__version__ = "1.32.0"  # the release whose interface this follows, for scripts that check it

_CPU = "CPUExecutionProvider"
_Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def get_available_providers() -> list[str]:
    return [_CPU]


def get_all_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def set_seed(seed: int) -> None:
    from armops.formats.onnx.operators import noise  # NumPy's random module is slow to import

    noise.set_seed(seed)


def _no_effect(*arguments: object, **keywords: object) -> None:
    """armops has no log, telemetry, GPU libraries or second provider."""


set_default_logger_severity = set_default_logger_verbosity = _no_effect
enable_telemetry_events = disable_telemetry_events = preload_dlls = _no_effect


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0  # 0 leaves the choice to armops
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    # Each input shape gets a plan of its own, so fixing a size would gain nothing.
    add_free_dimension_override_by_name = add_free_dimension_override_by_denotation = _no_effect


@dataclass(slots=True)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    terminate: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class OrtValue:
    """An array. It shares memory with the one that it was made from."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _require_cpu(device_type)
        return cls(numpy_obj)

    def numpy(self) -> Array:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return _type(self._array.dtype)

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True

    def update_inplace(self, np_arr: Array) -> None:
        np.copyto(self._array, np_arr, casting="no")


class IOBinding:
    """Inputs and outputs named ahead of `run_with_iobinding`."""

    def __init__(self) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._targets: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        _require_cpu(device_type)
        self._targets[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [result.numpy().copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()

    synchronize_inputs = synchronize_outputs = _no_effect

    def _run(self, session: "InferenceSession", options: RunOptions | None) -> None:
        results = session.run_with_ort_values(list(self._targets), self._inputs, options)
        for target, result in zip(self._targets.values(), results, strict=True):
            if target:
                target.update_inplace(result.numpy())
        self._results = [t or r for t, r in zip(self._targets.values(), results, strict=True)]


class InferenceSession:
    """`model` is the `armops.Model` behind it."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: object,
    ) -> None:
        self._options = sess_options or SessionOptions()
        if self._options.enable_profiling or self._options.optimized_model_filepath:
            message = (
                "armops writes no profile and no optimized model; see `armops bench --profile`"
            )
            warnings.warn(message, stacklevel=2)
        self.set_providers(providers)
        threads = self._options.intra_op_num_threads
        self.model = armops.load(path_or_bytes, threads=threads if threads > 0 else None)
        self._input_dtypes = {info.name: info.dtype for info in self.model.inputs}
        self._output_names = [info.name for info in self.model.outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike | OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        if run_options and run_options.terminate:
            raise RuntimeError("the run was stopped by RunOptions.terminate")
        known = self._output_names
        for name in output_names or ():
            if name not in known:
                raise ValueError(f"the model has no output {name!r}; its outputs are {known}")
        feeds: dict[str, Any] = dict(input_feed)
        for name, value in feeds.items():
            if type(value) is not np.ndarray:
                feeds[name] = _array(value, self._input_dtypes.get(name))
        return [*map(self.model.run(feeds).__getitem__, output_names or known)]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return list(map(_node_arg, self.model.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(_node_arg, self.model.outputs))

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None are: weights are packed for the kernels once."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        facts = self.model.metadata
        texts = "producer_name", "graph_name", "domain", "description", "graph_description"
        return ModelMetadata(
            **{name: facts.get(name, "") for name in texts},
            version=facts.get("model_version", 0),
            custom_metadata_map=dict(facts.get("metadata_props", {})),
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Any but the CPU's is passed over with a warning, as on a machine that lacks it."""
        for provider in [providers] if isinstance(providers, str) else providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != _CPU:
                warnings.warn(f"provider {name!r} is not available; using {_CPU!r}", stacklevel=2)

    enable_fallback = disable_fallback = _no_effect


def _type(dtype: np.dtype[Any]) -> str:
    return f"tensor({dtype_name(dtype)})"


def _node_arg(info: TensorInfo) -> NodeArg:
    return NodeArg(info.name, _type(info.dtype), list(info.shape or ()))


def _array(value: ArrayLike | OrtValue, dtype: np.dtype[Any] | None) -> Array:
    """Lists take the input's type. An array keeps its own, for the model to check."""
    if isinstance(value, OrtValue):
        return value.numpy()
    return np.asarray(value, dtype if isinstance(value, list | tuple) else None)


def _require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise ValueError(f"device_type must be 'cpu', got {device_type!r}")
