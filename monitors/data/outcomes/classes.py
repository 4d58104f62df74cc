"""Settling which classes a classifier has, and which of them is the positive one."""

from collections.abc import Collection
from dataclasses import dataclass

from riskmon_core.errors import InputError, listing
from riskmon_core.levels import BOOLEANS, find_level, label_of, level_order
from riskmon_core.limits import MAX_CLASSES

_OPPOSITES = dict(
    pair
    for one, other in zip(
        ("1", "true", "yes", "y", "t"), ("0", "false", "no", "n", "f"), strict=True
    )
    for pair in ((one, other), (other, one))
)


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    positive: int | None
    """None for more than two classes."""

    def position(self, label: str) -> int:
        if label in self.names:
            return self.names.index(label)
        return self.named(BOOLEANS.get(label.lower(), label), "class")

    def named(self, value: object, parameter: str) -> int:
        position = find_level(value, self.names)
        if position is None:
            raise InputError(
                f"The {parameter} {label_of(value)!r} is none of the classes, "
                f"which are {listing(self.names)}."
            )
        return position


def settle_classes(
    labels: Collection[str], decisions: Collection[str], positive: object
) -> Classes:
    """From the values met in the label and in the score, and the schema's positiveClassLabel."""
    if len({*labels, *decisions}) > MAX_CLASSES:
        raise InputError(
            f"The label and the score hold over {MAX_CLASSES} classes, which is the limit. "
            "For a regression, set the label's dataClass to numerical; for points, set "
            "high_score_means."
        )
    met = [*sorted(labels), *sorted(set(decisions) - set(labels))]
    words = {name.lower() for name in met + ([] if positive is None else [label_of(positive)])}
    # N and F are more likely "normal" and "fraud" than two ways to say no.
    if words <= BOOLEANS.keys() and not (words & {"y", "n"} and words & {"t", "f"}):
        return _boolean_classes(met, positive)
    _check_agreement(set(labels), set(decisions))
    is_flag = bool(labels) and all(name.lower() in BOOLEANS for name in labels)
    is_declared = positive is not None and min(len(labels), len(decisions)) <= 2
    if len(met) > 2 and (is_declared or (is_flag and len(labels) <= 2)):
        raise InputError(
            f"The model seems to have two classes, but the label and the score hold "
            f"{listing(met)}. Leave a cell empty where it has no class, or list its code in that "
            "field's specialValues. For a model of several classes, remove positiveClassLabel. "
            "If the score ranks the rows, set high_score_means."
        )
    if len(met) <= 2 and positive is None:
        raise InputError(
            f"The classes are {listing(met)}, and it is not clear which is the positive one. "
            "Set positiveClassLabel on the schema's label, or give --positive-label."
        )
    if len(met) < 2 and find_level(positive, met) is None:
        met.append(label_of(positive))
    if len(met) < 2:
        met.append(f"not {met[0]}")
    names = tuple(met[position] for position in level_order(met, "number"))
    if len(names) > 2:
        return Classes(names, None)
    return Classes(names, Classes(names, None).named(positive, "positiveClassLabel"))


def _boolean_classes(met: list[str], positive: object) -> Classes:
    """0/1, true/false and yes/no are one pair of classes, spelt as the label spells them."""
    spelt = {BOOLEANS[name.lower()]: name for name in reversed(met or ["1"])}
    for meaning, other in (("True", "False"), ("False", "True")):
        if meaning not in spelt:
            opposite = _OPPOSITES[spelt[other].lower()]
            spelt[meaning] = opposite.capitalize() if spelt[other][0].isupper() else opposite
    is_true = positive is None or BOOLEANS[label_of(positive).lower()] == "True"
    return Classes((spelt["False"], spelt["True"]), int(is_true))


def _check_agreement(labels: set[str], decisions: set[str]) -> None:
    """Two codings of the same classes must not be taken for a model with more classes."""
    both = labels | decisions
    if len({name.casefold() for name in both}) < len(both):
        raise InputError(
            f"The classes {listing(sorted(both))} differ only in letter case. "
            "Spell each class one way in the label and the score."
        )
    overlap_in_part = labels - decisions and decisions - labels
    if len(both) > 2 and overlap_in_part and (len(labels) == 2 or not labels & decisions):
        raise InputError(
            f"The label holds {listing(sorted(labels))}, but the score holds "
            f"{listing(sorted(decisions))}. Give the score as the predicted class, spelt as "
            "the label is, or as the probability of the positive class. For decisions, write "
            "a decline as the label that it predicts. If the score ranks the rows, set "
            "high_score_means."
        )
