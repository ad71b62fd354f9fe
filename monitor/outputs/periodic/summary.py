"""Says in a few sentences what the periodic report found for one model."""

from collections.abc import Iterator

from monitor.figures.notes import on_sampling
from monitor.figures.periodic import FEWEST_CASES, NO_GROUPS, Groups, PeriodFigures
from monitor.outputs.periodic.cells import TITLES, group_cells, group_title, points
from monitor.outputs.periodic.contents import pauses_in
from monitor.outputs.periodic.sections import Sections
from monitor.text import counted, listed


def summary_of(sections: Sections, periods: list[PeriodFigures], by: str) -> Iterator[str]:
    whole, *parts = periods
    class_name = whole.whole.class_choices[0]
    total = sections.groups(None, None, class_name)
    _, labeled, *cells = group_cells(total, 0)
    rates = [
        f"{TITLES[metric].lower()} {cell.text if cell.interval else 'undefined'}"
        for metric, cell in zip(total.rates, cells, strict=True)
    ]
    which = " (estimated)" * (whole.basis == "estimated" and not whole.reason)
    have = f"{labeled.text} have" if whole.lacks_labels else "all have"
    yield f"It made {counted(total.predictions[0], 'prediction')}, and {have} a label."
    if pauses := pauses_in(parts):
        yield f"It made none between {listed((around for _, around in pauses), 3)}."
    yield f"Over the whole range{which}: {', '.join(rates)}."
    yield from on_sampling(whole.whole)
    for field in sections.fields:
        yield _on_gaps(field, sections.groups(None, field, class_name))
    if awaiting := [period.name or "" for period in parts if period.awaits_labels]:
        which = listed(awaiting) if len(awaiting) < 4 else f"{awaiting[0]} to {awaiting[-1]}"
        yield (
            f"Labels are still to come for {counted(len(awaiting), by)} ({which}), so those "
            "figures and the totals can change."
        )
    reasons = dict[str, list[str]]()
    for period in periods:
        if reason := period.reason:
            reasons.setdefault(reason, []).append(period.name or "the whole range")
    for reason, names in reasons.items():
        yield f"There is no estimate for {listed(names, 4)}: {reason}."


def _on_gaps(field: str, groups: Groups) -> str:
    clear, unclear, unjudged = list[str](), list[str](), list[str]()
    for metric, gap in groups.gaps.items():
        title = TITLES[metric].lower()
        if gap and gap.low > 0:
            highest, lowest = (
                f"{points(groups.rates[metric].value[at])}% for {group_title(groups.names[at])}"
                for at in gap.surest
            )
            clear.append(f"{title} ({highest}, {lowest})")
        else:
            (unclear if gap else unjudged).append(title)
    sentences = [
        f"The groups of {field} differ beyond chance in {_and(clear)}." * bool(clear),
        f"{'They' if clear else f'The groups of {field}'} show no clear gap in {_and(unclear)}."
        * bool(unclear),
        f"The gap by {field} cannot be judged in {_and(unjudged)}." * bool(unjudged),
    ]
    are_too_small = [(rates, rates.is_too_small) for rates in groups.rates.values()]
    small = [
        name
        for at, name in enumerate(groups.names)
        if groups.predictions[at] and name not in NO_GROUPS
        if any(rates.value[at] >= 0 and marks[at] for rates, marks in are_too_small)
    ]
    too_small = f"Too small to judge in some rate, with fewer than {FEWEST_CASES} cases"
    sentences += [f"{too_small}: {listed(sorted(small), 6)}."] * bool(small)
    return " ".join(filter(None, sentences))


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
