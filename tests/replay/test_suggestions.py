"""A suggestion that is followed gives the model's true figures. Else the choices are listed."""

import csv
import json
import random
import shlex

import pytest
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from monitor.errors import MonitorError
from tests.support.processes import json_lines
from tests.support.reports import report_json

PAIRS = [  # the negative first
    *[("0", "1"), ("No", "Yes"), ("f", "t"), ("N", "Y"), ("negative", "positive"), ("ok", "fraud")],
    *[("not spam", "spam"), ("it's ok; $(x)", "sick"), ("CH", "MM"), ("False", "True")],
]
SETS = [["low", "mid", "high"], [*map(str, range(12))], ["a b", "c'd", "e"], ["1", "2", "3"]]
LABELS = ["truth", "actual", "Churn", "target", "True class", "outcome", "y", "is_bad", "obs"]


def refusal(path):
    with pytest.raises(MonitorError) as error:
        report_json(path)
    return str(error.value)


def suggested(message):
    return shlex.split(message.partition("try adding: ")[2])


def saved(path, text):
    path.write_text(text.replace(" / ", "\n") + "\n")
    return path


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (
            ".pred_class,.pred_No,.pred_Yes,truth / Yes,0.2,0.8,Yes / No,0.9,0.1,No / "
            "No,0.7,0.3,No",
            "--label truth --prediction .pred_class --score .pred_Yes",
        ),
        ("label,score / t,0.9 / t,0.8 / f,0.1", "--positive t"),
        (
            "plan,Churned,churn_probability / a,Yes,0.9 / a,No,0.2 / b,No,0.1 / b,Yes,0.8",
            "--label Churned --score churn_probability",
        ),
        (
            "Churn,is_new,Churn_Probability / Yes,1,0.9 / No,1,0.2 / No,0,0.1 / Yes,0,0.8",
            "--label Churn --score Churn_Probability",
        ),
        (
            'label,score / mid,"[0.1,0.8,0.1]" / low,"[0.7,0.2,0.1]" / high,"[0.1,0.2,0.7]"',
            "--classes low,mid,high",
        ),
        (
            "y_true,proba_a,proba_b,proba_c / a,.7,.2,.1 / b,.2,.6,.2",
            "--score 'proba_*' --classes a,b,c",
        ),
        (
            "inst#,actual,predicted,error,prediction / 1,1:yes,1:yes,,0.8 / 2,2:no,2:no,,0.95 / "
            "3,2:no,1:yes,+,0.6 / 4,2:no,2:no,,0.7",
            "--label actual --prediction predicted --score prediction --score-of prediction "
            "--positive 1:yes",
        ),
        (
            "truth,label,score / 1,LABEL_1,0.9 / 0,LABEL_0,0.95 / 0,LABEL_0,0.6",
            "--label truth --prediction label --prediction-alias LABEL_0=0 "
            "--prediction-alias LABEL_1=1 --score-of prediction",
        ),
        (
            "label,score / fraud,0.9 / ok,0.1 / pending,0.8",
            "--missing-label pending --positive fraud",
        ),
    ],
)
def test_known_shapes(tmp_path, text, flags):
    path = saved(tmp_path / "file", text)
    assert suggested(refusal(path)) == shlex.split(flags)
    result = report_json(path, *shlex.split(flags))
    assert result["rejected"] == {}
    classes = result["models"]["default"]["windows"]["all"]["classes"]
    assert {each["roc_auc"] for each in classes.values()} - {None} == {1}


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("a,b,p / 1,0,0.9 / 0,1,0.2", "choose --label (the rows do not settle it): 'a', 'b'"),
        ("truth,p_new,p_old / 1,0.9,0.8 / 0,0.2,0.1", "'p_new', 'p_old'"),
        ("is_new,score / 1,0.9 / 0,0.8 / 1,0.2 / 0,0.1", "does not clearly follow"),
        ("label,score / Y,0.1 / N,0.9", "may be the other class's score"),
        ("label,score / ok,0.1 / ok,0.2", "only the label 'ok'"),
        ("truth,logit / 1,0.3 / 0,-2.5", "choose --threshold"),
        ("truth,cat,dog / cat,0.9,0.1 / dog,0.3,0.7", "--positive cat, or --score dog"),
        ("label,score / a\x1b,0.9 / b,0.1", "'a\\x1b'; set it in a --config file"),
    ],
)
def test_open_questions_list_the_choices(tmp_path, text, choices):
    message = refusal(saved(tmp_path / "file", text))
    assert choices in message
    assert not suggested(message)


def test_the_one_class_in_a_file_without_scores_is_the_label(tmp_path):
    scores = saved(tmp_path / "a.csv", "case_id,region,p_fraud / a,eu,0.9 / b,us,0.2 / c,us,0.1")
    with pytest.raises(MonitorError) as error:
        report_json(scores, saved(tmp_path / "b.csv", "case_id,verdict / a,fraud / b,ok / c,ok"))
    assert str(error.value).endswith(
        "--label verdict --score p_fraud --positive fraud --id case_id"
    )


def test_lists_of_tags_are_recognised(tmp_path):
    scores = {"toxic": 0.1, "spam": 0.6}
    rows = [{"label": tags, "score": scores} for tags in ([], ["spam"], ["toxic", "spam"])]
    (tmp_path / "file").write_text(json_lines(rows))
    assert refusal(tmp_path / "file").endswith("lists of tags; try adding: --tags spam,toxic")


def outputs(style, label, classes, chances):
    """One row of a model's output, as some tool names it."""
    best, by_class = classes[chances.index(max(chances))], dict(zip(classes, chances, strict=True))
    return {
        "tidymodels": {".pred_class": best} | {f".pred_{c}": p for c, p in by_class.items()},
        "h2o": {"predict": best} | by_class,
        "numbered": {f"p{at}": p for at, p in enumerate(chances)},
        "pycaret": {"prediction_label": best, "prediction_score": max(chances)},
        "hugging face": {"label": best, "score": max(chances)},
        "records": {"out": [{"label": c, "score": p} for c, p in by_class.items()]},
        "spark": {"rawPrediction": [9 * p - 4 for p in chances], "probability": chances},
        "list": {"probs": chances},
        "object": {"scores": by_class},
        "last": {f"{label}_Probability": chances[-1]},
        "two models": {"score_a": chances[-1], "score_b": round(chances[-1] ** 2, 6)},
    }[style]


STYLES = "tidymodels,h2o,numbered,pycaret,hugging face,records,spark,list,object,last,two models"


def write_model(path, style, rng):
    """Returns the true labels, the classes, and each row's chances in their order."""
    classes = list(rng.choice(PAIRS if rng.random() < 0.65 else SETS))
    if rng.random() < 0.4:
        rng.shuffle(classes)
    label, shares = rng.choice(LABELS), [rng.uniform(1, 4) for _ in classes]
    truth, chances, rows = classes * 3 + rng.choices(classes, shares, k=90), [], []
    skill, has_features = rng.choice([0.3, 0.8, 1.5, 5]), rng.random() < 0.6
    for true in truth:
        odds = [rng.lognormvariate(skill * (name == true), 0.6) for name in classes]
        chances.append([round(each / sum(odds), 9) for each in odds])
        row = {label: true} | outputs(style, label, classes, chances[-1])
        if has_features:
            row |= {"is_new": int(rng.random() < chances[-1][0]), "usage": rng.random()}
        rows.append(row)
    fields = rng.sample(list(rows[0]), len(rows[0]))
    with path.open("w", newline="") as file:
        if rng.random() < 0.5:
            file.write(json_lines({name: row[name] for name in fields} for row in rows))
        else:
            cells = ([row[name] for name in fields] for row in rows)
            texts = ([c if isinstance(c, str) else json.dumps(c) for c in row] for row in cells)
            csv.writer(file).writerows([fields, *texts])
    return truth, classes, chances


def check(window, truth, classes, chances):
    best = [classes[row.index(max(row))] for row in chances]
    assert window["events"] == len(truth)
    assert window["accuracy"] == pytest.approx(accuracy_score(truth, best))
    for name, found in window["classes"].items():
        if len(window["classes"]) == 1:
            positive = next(pair[1] for pair in PAIRS if set(pair) == set(classes))
            name = name if positive == "MM" else positive  # either may be meant
        is_own = [each == name for each in truth]
        assert found["recall"] == pytest.approx(recall_score(is_own, [b == name for b in best]))
        if found["roc_auc"] is not None or len(classes) == 2:
            scores = [row[classes.index(name)] for row in chances]
            assert found["roc_auc"] == pytest.approx(roc_auc_score(is_own, scores), abs=0.005)


@pytest.mark.long
def test_following_a_suggestion_gives_the_known_figures(tmp_path):
    styles, followed = STYLES.split(",") * 6, []
    for seed, style in enumerate(styles):
        known = write_model(path := tmp_path / str(seed), style, random.Random(seed))
        try:
            report_json(path)
            continue  # it is read without flags, and has a note if that is doubtful
        except MonitorError as error:
            message = str(error)
        if flags := suggested(message):
            check(report_json(path, *flags)["models"]["default"]["windows"]["all"], *known)
            followed.append(style)
    assert len(followed) >= len(styles) * 0.4
    assert set(followed) >= set(styles) - {"two models", "last", "numbered"}
