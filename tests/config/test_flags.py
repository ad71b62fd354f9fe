import pytest
import typer
from typer.testing import CliRunner

from monitor.app.cli.options import with_settings
from monitor.errors import MonitorError
from monitor.times import DAY

COSTS = "costs: {false_negative: 9, false_positive: 2}"


@pytest.fixture
def load(tmp_path):
    def load(flags, text=None):
        app, loaded, arguments = typer.Typer(), [], flags.split()

        @app.command()
        @with_settings
        def command(load):
            loaded.append(load())

        if text:
            (tmp_path / "m.yaml").write_text(text)
            arguments += ["--config", str(tmp_path / "m.yaml")]
        CliRunner().invoke(app, arguments, catch_exceptions=False)
        return loaded[0]

    return load


def test_flags_set_the_settings_for_labels_and_advice(load):
    settings = load(
        "--weight w --label-wait 90d --unlabeled negative_unless_flagged --positive bad "
        "--negative good --cost-fn amount --cost-fp 4 --target-recall .8 --target-precision .7",
        "models: {m: {label_wait: 1d, fields: {id: key}}}",
    ).settings_of("m")
    assert (settings.fields.weight, settings.fields.id) == ("w", "key")
    assert (settings.label_wait, settings.unlabeled) == (90 * DAY, "negative_unless_flagged")
    assert settings.class_names == ["good", "bad"]
    assert settings.costs.model_dump() == {"false_negative": "amount", "false_positive": 4}
    assert (settings.target_recall, settings.target_precision) == (0.8, 0.7)


@pytest.mark.parametrize(
    "text",
    [
        COSTS,
        COSTS + "\nmodels: {m: {threshold: 0.2}}",
        f"models: {{m: {{{COSTS}}}}}",
        f"costs: {{false_negative: 1, false_positive: 1}}\nmodels: {{m: {{{COSTS}}}}}",
    ],
)
def test_one_cost_flag_keeps_the_other_cost_of_the_config(load, text):
    costs = load("--cost-fn 50", text).settings_of("m").costs
    assert (costs.false_negative, costs.false_positive) == (50, 2)


@pytest.mark.parametrize(
    "text",
    [
        "positive: bad",
        "positive: bad\nmodels: {m: {negative: fine}}",
        "models: {m: {positive: bad}, n: {classes: [a, b, c]}, o: {}}",
    ],
)
def test_the_negative_flag_pairs_with_the_positive_of_the_config(load, text):
    assert load("--negative good", text).settings_of("m").class_names == ["good", "bad"]


@pytest.mark.parametrize("text", [None, "models: {m: {threshold: 0.2}}"])
@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("--cost-fn 0 --cost-fp 1", "--cost-fn: must be a number above 0"),
        ("--cost-fn 5", "--cost-fp: is missing"),
        ("--label-wait 7", "--label-wait: "),
        ("--unlabeled positive", "--unlabeled: cannot be"),
        ("--negative good", "--negative: needs `positive`"),
        ("--target-recall 95", "--target-recall: "),
        ("--weight=", "--weight: "),
    ],
)
def test_a_mistake_names_the_flag_as_typed(load, flags, start, text):
    with pytest.raises(MonitorError) as error:
        load(flags, text)
    (message,) = str(error.value).splitlines()
    assert message.startswith(start)


def test_a_wrong_cost_in_the_config_is_not_blamed_on_the_other_flag(load):
    with pytest.raises(MonitorError, match=r"m\.yaml:1: costs\.false_positive"):
        load("--cost-fn 5", "costs: {false_negative: 1, false_positive: -1}")
