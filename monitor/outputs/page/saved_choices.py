"""Chooses the selections that a saved report holds. All of them can be too many to compute."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, product, zip_longest

from monitor.config.models import VERSION
from monitor.engine.snapshot import ModelView
from monitor.figures.segments import ranked_segments
from monitor.figures.selection import Selection

Choice = tuple[Selection, Selection, str | None]  # a model or version, it or a segment, and a class

_BEFORE_OTHER_WINDOWS = 40  # segments
_MOST_WORK = 5000  # in the units of `_work`, each about a millisecond


def saved_choices(models: Sequence[ModelView]) -> tuple[list[Choice], bool]:
    """Gives those that fit, and whether that is all. The models take turns, in order of need."""
    wholes = [_wholes(model) for model in models]
    chosen, done = list[Choice](), dict[tuple[object, ...], float]()
    needed = [choice for of_model in wholes for choice in _needed(of_model[0])]
    others = filter(None, chain.from_iterable(zip_longest(*map(_others, wholes))))
    total = 0.0
    for choice in chain(needed, others):
        work = {part: cost for part, cost in _work(*choice).items() if part not in done}
        total += sum(work.values())
        if work and total > _MOST_WORK and len(chosen) >= len(needed):
            return chosen, False
        done |= work
        chosen.append(choice)
    return chosen, True


def _wholes(model: ModelView) -> list[Selection]:
    """Selects the whole model in each window, the main window first."""
    return [
        Selection(model, name)
        for name in dict.fromkeys([model.main_window, *model.overall.windows])
    ]


def _needed(main: Selection) -> Iterator[Choice]:
    return ((main, main, name) for name in main.class_choices)


def _others(wholes: list[Selection]) -> Iterator[Choice]:
    """The worst segments come first, each with the class that is furthest behind in it."""
    main, names = wholes[0], wholes[0].class_choices
    newest_first = [s.segment for s in main.segments() if s.field == VERSION][::-1]
    versions = [found for w in wholes for name in newest_first if (found := w.of_version(name))]
    worst_first = (
        (main, segment, name) for segment, weakest in _ranked(main) for name in (names[0], weakest)
    )
    yield from islice(worst_first, 2 * _BEFORE_OTHER_WINDOWS)
    others = *versions[: len(newest_first)], *wholes[1:], *versions[len(newest_first) :]
    yield from ((whole, whole, name) for name, whole in product(names, others))
    yield from worst_first
    for whole in main, *others:
        yield from ((whole, segment, name) for (segment, _), name in product(_ranked(whole), names))


def _ranked(whole: Selection) -> list[tuple[Selection, str]]:
    segments = whole.segments()
    return [(segments[at], name) for at, name in ranked_segments(whole) if segments[at].place.field]


def _work(
    whole: Selection, selection: Selection, name: str | None
) -> dict[tuple[object, ...], float]:
    """Gives the cost of each part of the page that it needs, by what the part depends on."""
    segments = sum(map(len, whole.segment_ids.values()))
    segment = selection.field, selection.segment_id
    return {
        ("window", whole): len(whole.classes) * (5 + segments / 20),
        ("board", whole, name): 1 + segments / 25,
        ("figures", whole, segment): 1 + len(whole.classes) / 2,
        ("trend", id(whole.model), name, segment): 3,
        ("scores", whole, name, segment): 1,
    }
