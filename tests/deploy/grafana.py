"""As much of Grafana as it takes to send the dashboard's queries to Prometheus."""

import json
import re

from tests.support.prometheus import DEPLOY

DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if "targets" in panel}
VARIABLES = {v["name"]: v for v in DASHBOARD["templating"]["list"] if v["type"] == "query"}


class Dashboard:
    """At one moment, with a value chosen for each variable. Rates look back an hour."""

    def __init__(self, prometheus, time, chosen):
        self._prometheus, self.time, self._chosen = prometheus, time, chosen

    def choosing(self, **values):
        return Dashboard(self._prometheus, self.time, self._chosen | values)

    def choices(self, name):
        variable = VARIABLES[name]
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        values = self._prometheus.api(f"label/{label}/values", **{"match[]": self._fill(selector)})
        return {value for value in values if re.search(variable["regex"].strip("/"), value)}

    def panel(self, title):
        """The value of each series, under the name that Grafana shows for it."""
        panel, shown = PANELS[title], []
        display_name = panel["fieldConfig"]["defaults"].get("displayName", "")
        for target in panel["targets"]:
            legend = re.sub(r"\$\{__field.labels.(\w+)}", r"{{\1}}", display_name)
            legend = target.get("legendFormat", legend)
            for labels, value in self.query(target["expr"]):
                is_table = target.get("format") == "table"
                shown.append((tuple(labels.values()) if is_table else _name(legend, labels), value))
        assert len(dict(shown)) == len(shown), f"two series of {title} have one name"
        return dict(shown)

    def query(self, expression):
        return self._prometheus.query(self._fill(expression), time=self.time)

    def _fill(self, expression):
        """Any other way to write a variable stays in the query, which then finds nothing."""
        expression = re.sub(r"\$__(rate_)?interval", "1h", expression)
        return re.sub(r"\$\{(\w+):raw}", lambda match: self._chosen[match[1]], expression)


def _name(legend, labels):
    return re.sub(r"\{\{(\w+)}}", lambda match: labels[match[1]], legend)
