"""Accept, review or reject, and why."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from woodqc.inspection.line import LoadedLine
from woodqc.inspection.result import Defects, Grade, Verdict
from woodqc.inspection.rules import DefectLimit, GradeRun, Rules

Decision = Literal["accept", "reject"]

_WORST_FIRST: tuple[Verdict, ...] = ("reject", "review", "accept")
_LEAST_WOOD = 0.01


class Finding(NamedTuple):
    verdict: Verdict
    reasons: tuple[str, ...]
    doubt: float | None = None
    """With `review`: 1 for a toss-up or a photo that cannot be trusted, and towards 0 as one side wins."""


def decide(loaded: LoadedLine, grade: Grade | None, defects: Defects | None, doubts: Sequence[str]) -> Finding:
    """`doubts` are about the photo itself. Any of them puts the measurements in question, so no rule is heard."""
    if defects and defects.wood < _LEAST_WOOD:
        doubts = [*doubts, "No wood was found in the photo."]
    if doubts:
        return Finding("review", tuple(dict.fromkeys(doubts)), 1.0)
    found = apply_rules(loaded.line.rules, grade, defects)
    caveats = dict.fromkeys(filter(None, (model.manifest.caveat for model in loaded.models)))
    if caveats and not loaded.demonstration:
        return Finding("review", (*caveats, *found.reasons), found.doubt or 0.0)
    return found


def apply_rules(rules: Rules, grade: Grade | None, defects: Defects | None) -> Finding:
    """The worst finding decides: where one rule surely rejects, doubt about another changes nothing."""
    findings = [_grade_finding(rules.grades, grade)] if rules.grades and grade else []
    if rules.defects and defects:
        within = Finding("accept", ("Every defect is within its limit.",))
        findings += list(_defect_findings(rules.defects, defects)) or [within]
    if not findings:
        return Finding("review", ("The line has no rule to decide by.",), 0.0)
    verdict = min((found.verdict for found in findings), key=_WORST_FIRST.index)
    deciding = [found for found in findings if found.verdict == verdict]
    doubt = round(max(found.doubt or 0 for found in deciding), 4) if verdict == "review" else None
    return Finding(verdict, tuple(reason for found in deciding for reason in found.reasons), doubt)


def _grade_finding(run: GradeRun, grade: Grade) -> Finding:
    labels = list(grade.probabilities)
    accepted = labels[labels.index(run.lowest) : labels.index(run.highest) + 1]
    low, high = grade.range or (grade.label, grade.label)
    inside = [label in accepted for label in labels[labels.index(low) : labels.index(high) + 1]]
    found = f"Grade {grade.label}" if low == high else f"Grade {grade.label} (range {low} to {high})"
    wanted = f"the accepted grades, {run.lowest} to {run.highest}"
    if all(inside):
        return Finding("accept", (f"{found} is within {wanted}.",))
    if not any(inside):
        return Finding("reject", (f"{found} is outside {wanted}.",))
    chance = sum(grade.probabilities[label] for label in accepted)
    return Finding("review", (f"{found} is only partly within {wanted}.",), max(1 - abs(2 * chance - 1), 0))


def _defect_findings(limits: dict[str, DefectLimit], defects: Defects) -> Iterator[Finding]:
    for label, rule in limits.items():
        share = defects.shares[label]
        found = f"{label[:1].upper()}{label[1:]} covers {percent(share)} of the wood"
        if share > round(rule.limit + rule.band, 12):
            yield Finding("reject", (f"{found}, over its limit of {percent(rule.limit)}.",))
        elif share > max(round(rule.limit - rule.band, 12), 0):
            doubt = max(1 - abs(share - rule.limit) / rule.band, 0)
            yield Finding("review", (f"{found}, close to its limit of {percent(rule.limit)}.",), doubt)


def percent(share: float) -> str:
    return f"{share * 100:.3g}%"
