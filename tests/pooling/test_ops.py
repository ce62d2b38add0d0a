import io

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks.engines import import_onnx_runtime
from ocp_mmaction.pooling import OrderAwarePooling, ops, order_aware_pool
from tests.versions import needs_export


def random_inputs(device, dtype):
    torch.manual_seed(0)
    shapes = (3, 9, 2), (4, 1, 3), (4,)
    return [torch.randn(shape, device=device, dtype=dtype, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("check", [torch.autograd.gradcheck, torch.autograd.gradgradcheck])
def test_gradients_match_finite_differences(device, check):
    inputs = random_inputs(device, torch.float64)
    assert check(lambda *inputs: order_aware_pool(*inputs, [9, 2, 6], stride=2), inputs, nondet_tol=1e-12)


def test_forward_mode_and_torch_func_agree_with_autograd():
    x, weight, bias = random_inputs("cpu", torch.float64)
    assert torch.autograd.gradcheck(
        order_aware_pool, (x, weight, bias), check_forward_ad=True, fast_mode=True
    )
    (expected,) = torch.autograd.grad(order_aware_pool(x, weight, bias).sum(), x)
    torch.testing.assert_close(
        torch.func.grad(lambda x: order_aware_pool(x, weight, bias).sum())(x), expected
    )


def test_the_operators_pass_opcheck(device):
    x, weight, bias = random_inputs(device, torch.float32)
    lengths = torch.tensor([9, 2, 6], device=device)
    windows = 1, [1, 2], 1, [1, 2]
    torch.library.opcheck(ops.pool, (x, weight, bias, lengths, *windows))
    with torch.no_grad():
        values, frames = ops.pool(x, weight, bias, lengths, *windows)
    for op in (ops.filter_gradients, ops.input_gradient):
        torch.library.opcheck(
            op, (x.detach(), weight.detach(), lengths, *windows, values, frames, values + 1)
        )


def test_the_short_way_gives_the_bits_of_the_operator_which_a_tracer_sees(device):
    inputs, lengths = random_inputs(device, torch.float32), torch.tensor([9, 2, 6])

    def step(*inputs):
        values = order_aware_pool(*inputs, lengths, pad_ends=True, dilations=(1, 2))
        return values, torch.autograd.grad(values.square().sum(), inputs)

    traced = make_fx(step)(*inputs)
    assert ops.pool in [node.target for node in traced.graph.nodes]
    torch.testing.assert_close(traced(*inputs), step(*inputs), atol=0, rtol=0)


def test_a_compiled_layer_is_one_graph_that_runs_the_kernel_and_checks_lengths(device):
    layer = OrderAwarePooling(5).to(device)
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    for time in (12, 20, 3):
        x = torch.randn(2, time, 5, device=device, requires_grad=True)
        lengths, found = torch.tensor([time, 2], device=device), []
        for each in (compiled, layer):
            values = each(x, lengths)
            found.append([values, *torch.autograd.grad(values.square().sum(), [x, *layer.parameters()])])
        torch.testing.assert_close(*found, atol=0, rtol=0)
    with pytest.raises(InputError, match="length 4, outside 1 to 3"):
        compiled(x, lengths + 1)


def export_arguments(stride, pad_ends=False):
    torch.manual_seed(0)
    layer = OrderAwarePooling(
        5, interval=4, stride=stride, pyramid=(1, 3), pad_ends=pad_ends, dilations=(1, 3, 1)
    ).eval()
    batch, time = torch.export.Dim("batch"), torch.export.Dim("time")
    example = torch.randn(2, 12, 5), torch.tensor([12, 7])
    return layer, example, ({0: batch, 1: time}, {0: batch})


def padded_batches():
    for lengths in ([1], [3, 2], [31, 4, 17]):
        videos = [torch.randn(length, 5) for length in lengths]
        yield torch.nn.utils.rnn.pad_sequence(videos, True, torch.nan), torch.tensor(lengths)


@needs_export
@pytest.mark.parametrize(("stride", "pad_ends"), [(1, False), (2, False), (1, True)])
def test_an_exported_layer_takes_any_length_and_needs_only_torch(stride, pad_ends):
    layer, example, shapes = export_arguments(stride, pad_ends)
    program = torch.export.export(layer, example, dynamic_shapes=shapes)
    assert not any("ocp_mmaction" in str(node.target) for node in program.graph.nodes)
    for batch in padded_batches():
        torch.testing.assert_close(program.module()(*batch), layer(*batch))


@pytest.mark.filterwarnings("ignore")  # that this exporter, which traces, is the older one
def test_a_traced_layer_with_padded_ends_takes_any_length():
    layer, example, _ = export_arguments(stride=1, pad_ends=True)
    free, file = dict(x={0: "batch", 1: "time"}, lengths={0: "batch"}), io.BytesIO()
    torch.onnx.export(layer, example, file, input_names=list(free), dynamic_axes=free, dynamo=False)
    session = import_onnx_runtime().InferenceSession(file.getvalue())
    for x, lengths in padded_batches():
        [found] = session.run(None, dict(x=x.numpy(), lengths=lengths.numpy()))
        torch.testing.assert_close(torch.from_numpy(found), layer(x, lengths))


@needs_export
def test_an_onnx_model_takes_any_length(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    layer, example, shapes = export_arguments(stride=2)
    torch.onnx.export(layer, example, tmp_path / "layer.onnx", dynamic_shapes=shapes, dynamo=True)
    session = onnxruntime.InferenceSession(tmp_path / "layer.onnx")
    for x, lengths in padded_batches():
        (values,) = session.run(None, {"x": x.numpy(), "lengths": lengths.numpy()})
        torch.testing.assert_close(torch.from_numpy(values), layer(x, lengths))
    x[0, 20, 1] = torch.nan
    (values,) = session.run(None, {"x": x.numpy(), "lengths": lengths.numpy()})
    torch.testing.assert_close(torch.from_numpy(values), layer(x, lengths), equal_nan=True)
    for length in (0, 7):
        with pytest.raises(Exception, match=r"(?i)out of (range|bounds)"):
            session.run(None, {"x": torch.ones(1, 6, 5).numpy(), "lengths": torch.tensor([length]).numpy()})
