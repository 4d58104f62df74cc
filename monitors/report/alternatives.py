"""What the page of a search for alternatives shows."""

from typing import Any

import numpy as np

from monitors.drawing.charts import GREY, INK, PENS, Chart, drawing, number_axis
from monitors.remedies.result import Alternatives, Candidate, FairnessAnswer


def views(record: Alternatives) -> dict[str, Any]:
    by_name = {each.name: each for each in record.candidates}
    searched = [answer for answer in record.fairness if answer.path]
    named = [record.performance.candidate, *(a.candidate for a in searched if a.verdict == "found")]
    named += [answer.reaching_limit for answer in searched]
    picked = [each for each in record.candidates if each.name in named and each.swap_set]
    return {
        "searched": searched,
        "picked": picked,
        "curves": [
            (f"{a.protected_class}={a.group}, against {a.reference}", _trade_off(a, by_name))
            for a in searched
        ],
    }


def _trade_off(answer: FairnessAnswer, candidates: dict[str, Candidate]) -> Chart:
    points, start = {}, np.nan
    for name, each in candidates.items():
        ratio = each.ratio_of(answer.protected_class, answer.group)
        if ratio and (auc := each.auc_difference):
            start = ratio.score_ratio.value or 0
            points[name] = np.array(
                [ratio.challenger_ratio.value, auc.value, auc.low, auc.high], float
            )
    path = np.reshape([points[name] for name in answer.path if name in points], (-1, 4)).T
    others = [point for name, point in points.items() if name not in answer.path]
    with drawing(chart := Chart(), 2.4, 3.7, left=0.68) as axes:
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.axvline(answer.limit, color=GREY, linewidth=0.8, linestyle=(0, (3, 2)))
        axes.fill_between(path[0], path[2], path[3], color=INK, alpha=0.12, linewidth=0)
        axes.plot(
            *np.reshape(others, (-1, 4)).T[:2], "o", color=GREY, markersize=3, fillstyle="none"
        )
        axes.plot(*path[:2], "o-", color=INK, markersize=3)
        axes.plot(start, 0, "D", color=PENS[1].colour, markersize=5)
        axes.set(xlabel="Ratio of approval rates", ylabel="AUC, less the model's")
        number_axis(axes.xaxis)
        number_axis(axes.yaxis)
    return chart
