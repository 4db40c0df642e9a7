"""One script, run against ONNX Runtime and against the stand-in, must see the same things."""

import numpy as np
import pytest
from onnx_builder import declare, floats, helper, model, node

from armops.compat import onnxruntime as stand_in

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def path(tmp_path):
    nodes = [node("MatMul", ["x", "w"], ["scores"]), node("Add", ["count", "count"], ["twice"])]
    proto = model(nodes, {"count": np.array(1)}, weights={"w": np.rint(floats(3, 4) * 4)})
    proto.graph.input.append(declare("x", shape=["batch", 3]))
    del proto.graph.output[:]
    proto.graph.output.extend(
        [declare("scores", shape=["batch", 4]), declare("twice", np.int64, [])]
    )
    proto.producer_name, proto.doc_string, proto.model_version = "a tool", "scores things", 7
    helper.set_model_props(proto, {"character": "a\nb\né"})
    (tmp_path / "model.onnx").write_bytes(proto.SerializeToString())
    return tmp_path / "model.onnx"


def script(ort, path):
    ort.set_default_logger_severity(3)
    ort.disable_telemetry_events()
    yield ort.get_device(), "CPUExecutionProvider" in ort.get_available_providers()

    options = ort.SessionOptions()
    yield options.intra_op_num_threads, options.enable_mem_pattern, options.execution_mode.name
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level, options.enable_cpu_mem_arena = 4, False
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    yield options.get_session_config_entry("session.intra_op.allow_spinning")
    with pytest.raises(AttributeError):
        options.intra_op_threads = 2
    for kind in (ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder):
        yield {name: int(value) for name, value in kind.__members__.items()}

    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    session = ort.InferenceSession(str(path), sess_options=options, providers=providers)
    session.set_providers(["CPUExecutionProvider"])
    session.disable_fallback()
    yield session.get_providers(), session.get_provider_options()
    yield session.get_session_options().intra_op_num_threads, session.get_overridable_initializers()
    yield [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()]
    yield str(session.get_inputs()[1])
    meta = session.get_modelmeta()
    yield meta.producer_name, meta.graph_name, meta.description, meta.domain, meta.version
    yield meta.custom_metadata_map, meta.graph_description

    feeds = {"x": X, "count": np.array(4)}
    yield session.run(None, feeds)
    yield session.run([], feeds, ort.RunOptions())
    yield session.run(output_names=["twice", "scores"], input_feed=feeds | {"x": [[1, 2, 3]]})
    yield ort.InferenceSession(path.read_bytes()).run(["scores"], feeds)
    yield ort.InferenceSession(path).run(None, feeds | {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    with pytest.raises(ValueError, match="count"):
        session.run(None, {"x": X})
    with pytest.raises(Exception, match="nothing"):
        session.run(["nothing"], feeds)
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        fallen_back = ort.InferenceSession(
            path, providers=["CUDAExecutionProvider", "CPUExecutionProvider"]
        )
    yield fallen_back.get_providers()

    binding, scores = session.io_binding(), np.zeros((2, 4), np.float32)
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_input("count", ort.OrtValue.ortvalue_from_numpy(feeds["count"]))
    binding.bind_output("twice")
    binding.bind_ortvalue_output("scores", ort.OrtValue.ortvalue_from_numpy(scores))
    session.run_with_iobinding(binding)
    yield binding.copy_outputs_to_cpu(), scores
    yield [
        (value.shape(), value.data_type(), value.device_name()) for value in binding.get_outputs()
    ]


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.tolist()
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else value


def test_a_script_sees_no_difference(path):
    real = pytest.importorskip("onnxruntime")
    assert plain(list(script(stand_in, path))) == plain(list(script(real, path)))


def test_noise_is_fresh_on_each_run_and_follows_the_seed():
    noise = model([node("RandomNormal", [], ["y"], shape=[8])])
    session, runs = stand_in.InferenceSession(noise.SerializeToString()), []
    for _ in range(2):
        stand_in.set_seed(3)
        runs.append([session.run(None, {})[0].tolist() for _ in range(2)])
    assert runs[0] == runs[1]
    assert runs[0][0] != runs[0][1]


def test_the_thread_count_reaches_the_model(path):
    options = stand_in.SessionOptions()
    options.intra_op_num_threads = 3
    assert stand_in.InferenceSession(path, options).model.threads == 3


def test_files_that_will_not_be_written_are_warned_of(path):
    options = stand_in.SessionOptions()
    options.enable_profiling = True
    with pytest.warns(UserWarning, match="no profile"):
        stand_in.InferenceSession(path, options)
