"""Makes the sources that have `sql`."""

from functools import cached_property

from monitor.config.sql import name_of
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.sources.base import Source, SourceKind
from monitor.inputs.sources.sql.health import SqlMetrics
from monitor.inputs.sources.sql.position import SqlPosition


class SqlKind(SourceKind):
    """Each query is a source."""

    position_type = SqlPosition

    @cached_property
    def _metrics(self) -> SqlMetrics:
        return SqlMetrics(self.registry)

    def sources(self, mappings: list[FieldMapping]) -> list[tuple[str, Source]]:
        from monitor.inputs.sources.sql.source import SqlSource  # an optional extra

        queries = {
            name_of(sql, mapping.source.model): (sql, mapping)
            for mapping in mappings
            if (sql := mapping.source.sql)
        }
        return [
            (name, SqlSource(sql, mapping, queries.keys(), self._metrics))
            for name, (sql, mapping) in queries.items()
        ]
