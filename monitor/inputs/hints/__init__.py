"""Tells a user whose files gave nothing to measure which fields they have, and what to try."""

import shlex
from contextlib import suppress

from monitor.inputs.formats.headers import is_number
from monitor.inputs.hints.class_scores import find_class_scores
from monitor.inputs.hints.flags import UnsettledError, as_arguments
from monitor.inputs.hints.names import is_id
from monitor.inputs.hints.sample import Sample
from monitor.inputs.hints.search import Search
from monitor.inputs.hints.tags import tags_in_columns, tags_of
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.preview import Preview
from monitor.text import listed, printable, quoted

_MOST_IDS = 3


def describe_fields(previews: dict[str, Preview]) -> list[str]:
    return [
        f"{printable(name)} has no header; add a first line that names the columns"
        if all(map(is_number, preview))
        else f"{printable(name)} has the fields: {listed(preview, 40)}"
        for name, preview in previews.items()
        if preview
    ]


def suggest(previews: list[Preview], mapping: FieldMapping) -> list[str]:
    """Flags that the rows support, or else the choices that they leave open."""
    previews, settings = [preview for preview in previews if preview], mapping.settings_of(None)
    sample = Sample.of(previews)
    if settings.tags:
        return []
    if found := tags_of(sample, label_names := mapping.names("label", settings)):
        return [_about_tags(*found, label_names)]
    if not sample.find(label_names) and (found := tags_in_columns(sample)):
        flags = [("tags", ",".join(found[1]))]
        scores = find_class_scores(sample, found[1], [found[0].replace("*", t) for t in found[1]])
        flags += [("score", group.name) for group in scores[:1] if group.name != "*"]
        with suppress(UnsettledError):
            return [f"each tag has a field for its label; try adding: {as_arguments(flags)}"]
    shared = [name for name in sample.names if all(name in preview for preview in previews)]
    ids = sample.find(mapping.names("id", settings)) or [*filter(is_id, shared)][:_MOST_IDS]
    if len(mapping.stated(settings).get("id", ())) > 1 and sample.find(label_names):
        return []  # the fields of the id are given, and one of them alone is none
    choices: list[str] = []
    for id_ in None, *ids:
        try:
            if flags := Search(sample.joined(id_) if id_ else sample, mapping, id_).flags():
                return [f"try adding: {as_arguments(flags)}"]
        except UnsettledError as unsettled:
            choices = choices or [str(unsettled)]
    return choices


def _about_tags(field: str, tags: list[str], label_names: list[str]) -> str:
    label = [] if field in label_names else ["--label", field]
    flags = shlex.join([*label, "--tags", ",".join(tags) or "A,B,C"])
    return f"the labels in {quoted(field)} are lists of tags; try adding: {printable(flags)}"
