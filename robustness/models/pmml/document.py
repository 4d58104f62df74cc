"""From bytes to a tree of elements, each of which is one that we read."""

import math
import re
from pathlib import Path
from typing import Any, TypeAlias

from lxml import etree

from riskmon_core.errors import InputError

Element: TypeAlias = Any
MAX_BYTES = 200 << 20
MODELS = ("MiningModel", "TreeModel", "RegressionModel", "GeneralRegressionModel", "Scorecard")
PREDICATES = ("True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate")
EXPRESSIONS = (
    *("Constant", "FieldRef", "Apply", "MapValues"),
    *("Discretize", "NormContinuous", "NormDiscrete"),
)
# These describe a model, and change none of its scores.
DESCRIPTIONS = {
    *("Header", "Extension", "MiningBuildTask", "ModelStats", "ModelExplanation"),
    *("ModelVerification", "PCovMatrix", "Partition", "TargetValue", "Decisions"),
}
_IN_A_MODEL = ("MiningSchema", "Output", "Targets", "LocalTransformations")
CHILDREN = {
    "PMML": ("DataDictionary", "TransformationDictionary", *MODELS),
    "DataDictionary": ("DataField",),
    "DataField": ("Value", "Interval"),
    "TransformationDictionary": ("DerivedField", "DefineFunction"),
    "LocalTransformations": ("DerivedField",),
    "DerivedField": (*EXPRESSIONS, "Value", "Interval"),
    "DefineFunction": (*EXPRESSIONS, "ParameterField"),
    "Apply": EXPRESSIONS,
    "MapValues": ("FieldColumnPair", "InlineTable"),
    "InlineTable": ("row",),
    "Discretize": ("DiscretizeBin",),
    "DiscretizeBin": ("Interval",),
    "NormContinuous": ("LinearNorm",),
    "MiningSchema": ("MiningField",),
    "Output": ("OutputField",),
    "OutputField": (*EXPRESSIONS, "Value"),
    "Targets": ("Target",),
    "MiningModel": (*_IN_A_MODEL, "Segmentation"),
    "Segmentation": ("Segment",),
    "Segment": ("True", *MODELS),
    "TreeModel": (*_IN_A_MODEL, "Node"),
    "Node": (*PREDICATES, "Node", "ScoreDistribution"),
    "CompoundPredicate": PREDICATES,
    "SimpleSetPredicate": ("Array",),
    "RegressionModel": (*_IN_A_MODEL, "RegressionTable"),
    "RegressionTable": ("NumericPredictor", "CategoricalPredictor", "PredictorTerm"),
    "PredictorTerm": ("FieldRef",),
    "GeneralRegressionModel": (
        *_IN_A_MODEL,
        *("ParameterList", "FactorList", "CovariateList", "PPMatrix", "ParamMatrix"),
    ),
    "ParameterList": ("Parameter",),
    "FactorList": ("Predictor",),
    "CovariateList": ("Predictor",),
    "PPMatrix": ("PPCell",),
    "ParamMatrix": ("PCell",),
    "Scorecard": (*_IN_A_MODEL, "Characteristics"),
    "Characteristics": ("Characteristic",),
    "Characteristic": ("Attribute",),
    "Attribute": (*PREDICATES, "ComplexPartialScore"),
    "ComplexPartialScore": EXPRESSIONS,
}


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"The PMML file {path} is larger than {MAX_BYTES >> 20} MB. Give the model in its "
            "library's own format."
        )
    return path.read_bytes()


def parse(content: bytes) -> Element:
    """The root, with no namespaces and no descriptions. The parser stops 256 elements deep."""
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(
            f"The PMML file is damaged or nested too deeply ({error.msg[:200]}). Export it again."
        ) from None
    if root.getroottree().docinfo.doctype:
        raise InputError("The PMML file has a DOCTYPE, whose entities are not followed. Remove it.")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "PMML":
        raise InputError(f"The model file holds <{root.tag:.80}>, not <PMML>. Export it as PMML.")
    root.set("exporter", "".join(root.xpath("Header/Application/@name")))
    etree.strip_elements(root, *DESCRIPTIONS, with_tail=False)
    for parent in root.iter():
        if len(parent) and parent.tag != "row":
            allowed = CHILDREN.get(parent.tag, ())
            for element in parent:
                if element.tag not in allowed:
                    raise unsupported(element, f"inside <{parent.tag:.80}>")
    return root


def unsupported(element: Element, how: str) -> InputError:
    return InputError(
        f"The PMML file has <{element.tag:.80}> {how} on line {element.sourceline}, which cannot "
        "be read. Export the model without it, or give it in ONNX or its library's own format."
    )


def damaged(element: Element, problem: str) -> InputError:
    return InputError(
        f"The PMML file is damaged: <{element.tag}> on line {element.sourceline} {problem}. "
        "Export it again."
    )


def text(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        raise damaged(element, f"has no {name}")
    return value


def number(element: Element, name: str, default: float | None = None) -> float:
    try:
        value = float(element.get(name, default))
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value) and value != default:
        raise damaged(element, f"needs a number as its {name}")
    return value


def choice(element: Element, name: str, known: Any, default: str | None = None) -> str:
    value = element.get(name, default) or text(element, name)
    if value not in known:
        raise unsupported(element, f"with {name} {value!r:.80}")
    return value


def child(element: Element, *tags: str) -> Element:
    found = [one for one in element if one.tag in tags]
    if len(found) != 1:
        raise damaged(element, f"needs exactly one of {', '.join(tags)}")
    return found[0]


def array_items(array: Element) -> list[str]:
    """Words apart by spaces. One that holds a space stands in quotes."""
    found = re.findall(r'"((?:\\"|[^"])*)"|(\S+)', array.text or "")
    return [bare or quoted.replace('\\"', '"') for quoted, bare in found]
