"""Any ONNX classifier or segmenter. Our input and output are built around it, in operators that every opset has."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray

from woodqc.errors import WoodqcError, listed
from woodqc.inspection.photo import Pixels
from woodqc.inspection.runtime import ANSWER, INPUT, Outputs
from woodqc_models.export.builder import Builder
from woodqc_models.export.graph import finished
from woodqc_models.export.source import Source
from woodqc_models.sources.description import Completed, Description
from woodqc_models.sources.segmenting import both_classes

_KIND = "an ONNX model"
_FLOAT = onnx.TensorProto.FLOAT


def convert(path: Path, outline: onnx.ModelProto, description: Description) -> Source:
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise WoodqcError(f"onnxruntime cannot load {path} ({error}). Export it in standard operators.") from error
    inputs, outputs = session.get_inputs(), [output.name for output in session.get_outputs()]
    if len(inputs) != 1 or len(inputs[0].shape) != 4:
        raise WoodqcError(f"The model must take one batch of photos, but takes {listed(each.name for each in inputs)}.")
    recorded = _recorded(inputs[0].shape) | {"output": outputs[0] if len(outputs) == 1 else None}
    plan = description.completed(_KIND, recorded, ["layout", "output", "gives"], ["order"])
    if plan.facts.output not in outputs:
        raise WoodqcError(f"The model has no output '{plan.facts.output}'. Choose from {listed(outputs)}.")
    if sorted(plan.facts.order or plan.subject.labels) != sorted(plan.subject.labels):
        raise WoodqcError("`order` must list the labels, each once, as the model's outputs have them.")
    kind = next(each for each in outline.graph.input if each.name == inputs[0].name).type.tensor_type.elem_type

    def raw(pixels: Pixels) -> NDArray[Any]:
        batch = plan.normalise(torch.tensor(pixels[None]))
        batch = batch if plan.facts.layout == "nchw" else batch.permute(0, 2, 3, 1)
        feed = {inputs[0].name: batch.numpy().astype(onnx.helper.tensor_dtype_to_np_dtype(kind))}
        return np.asarray(session.run([plan.facts.output], feed)[0], np.float32)

    def run(pixels: Pixels) -> Outputs:
        return {ANSWER[plan.subject.task]: _answer(torch.tensor(raw(pixels)), plan)[0].numpy()}

    files = {
        entry.value for weight in outline.graph.initializer for entry in weight.external_data if entry.key == "location"
    }
    size = sum(file.stat().st_size for file in (path, *(path.parent / name for name in files)))
    shape = _checked_shape(plan.tried(raw), plan)
    return Source(plan.subject, plan.method, run, lambda: _wrapped(path, inputs[0].name, kind, shape, plan), size)


def _recorded(shape: list[Any]) -> dict[str, Any]:
    if (shape[1] == 3) == (shape[3] == 3):
        return {}
    sides = (side if isinstance(side, int) else None for side in (shape[2:] if shape[1] == 3 else shape[1:3]))
    return {"layout": "nchw" if shape[1] == 3 else "nhwc"} | dict(zip(("height", "width"), sides, strict=True))


def _checked_shape(output: NDArray[Any], plan: Completed) -> tuple[int, ...]:
    gives, is_grader = plan.facts.gives, plan.subject.task == "grade"
    if gives == "ids":
        if is_grader or np.squeeze(output).ndim != 2 or not np.isin(output, range(len(plan.subject.labels))).all():
            raise WoodqcError("The output is no mask of these labels' ids. Check `gives` and `labels`.")
        return output.shape
    if output.ndim != (2 if is_grader else 4):
        raise WoodqcError(
            f"An output of the shape {output.shape} cannot {plan.subject.task}. Check `task`, `output` and `gives`."
        )
    count = output.shape[-1 if plan.facts.layout == "nhwc" else 1]
    plan.check_count(count if is_grader else max(count, 2))
    # A softmax taken twice, or never, would change the grades without a sign.
    if is_grader and (output.min() >= 0 and abs(output.sum() - 1) < 1e-3) != (gives == "probabilities"):
        raise WoodqcError(f"The outputs do not look like {gives}: they sum to {output.sum():.3f}. Check `gives`.")
    return output.shape


def _order(plan: Completed) -> NDArray[np.int64]:
    return np.array([(plan.facts.order or plan.subject.labels).index(label) for label in plan.subject.labels], np.int64)


def _answer(output: torch.Tensor, plan: Completed) -> torch.Tensor:
    if plan.facts.gives == "ids":
        return (output.reshape(1, 1, *output.squeeze().shape) == torch.tensor(_order(plan))[:, None, None]).float()
    if plan.subject.task == "grade":
        return (output.softmax(1) if plan.facts.gives == "logits" else output)[:, _order(plan)]
    scores = output if plan.facts.layout == "nchw" else output.permute(0, 3, 1, 2)
    return both_classes(scores, plan.facts.gives == "probabilities")[:, _order(plan)]


def _wrapped(path: Path, entry: str, kind: int, shape: tuple[int, ...], plan: Completed) -> onnx.ModelProto:
    model = onnx.compose.add_prefix(onnx.load(path, "protobuf"), "source/")
    graph, view, (mean, std) = model.graph, plan.subject.view, plan.normalise.in_bytes.numpy()
    theirs = list(graph.node)
    for part in (graph.node, graph.input, graph.output):
        del part[:]
    model.ir_version = max(model.ir_version, 7)  # Before 4, every weight had to be an input too.
    graph.input.append(
        onnx.helper.make_tensor_value_info(INPUT, onnx.TensorProto.UINT8, [1, view.height, view.width, 3])
    )
    add = Builder(graph)
    colours = add("Gather", add("Cast", INPUT, to=_FLOAT), np.array(plan.normalise.channels), axis=3)
    batch = add("Div", add("Sub", colours, mean), std)
    batch = add("Transpose", batch, perm=[0, 3, 1, 2]) if plan.facts.layout == "nchw" else batch
    graph.node.extend([onnx.helper.make_node("Cast", [batch], [f"source/{entry}"], "woodqc_entry", to=kind), *theirs])

    output, is_grader = f"source/{plan.facts.output}", plan.subject.task == "grade"
    if plan.facts.gives == "ids":
        ids = add(
            "Reshape", add("Cast", output, to=onnx.TensorProto.INT64), np.array([1, 1, *(n for n in shape if n > 1)])
        )
        answer = add("Cast", add("Equal", ids, _order(plan)[:, None, None]), to=_FLOAT)
    else:
        answer = add("Cast", output, to=_FLOAT)
        if is_grader and plan.facts.gives == "logits":
            answer = add("Softmax", answer, axis=1)
        if not is_grader and plan.facts.layout == "nhwc":
            answer = add("Transpose", answer, perm=[0, 3, 1, 2])
        if not is_grader and shape[-1 if plan.facts.layout == "nhwc" else 1] == 1:
            other = add("Sub", np.array(plan.facts.gives == "probabilities", np.float32), answer)
            answer = add("Concat", other, answer, axis=1)
        answer = add("Gather", answer, _order(plan), axis=1)
    add.output(ANSWER[plan.subject.task], answer, 2 if is_grader else 4)
    return finished(model)
