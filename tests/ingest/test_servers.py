"""What SageMaker and KServe log."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.events.batch import ABSENT
from monitor.inputs.servers.kserve import Envelope, read_response
from tests.support.processes import json_lines
from tests.support.reading import Result, Row, counts, mapping, read, report

TIME = "2030-01-05T09:00:00Z"
HEADERS = {"ce-id": "r", "ce-inferenceservicename": "churn", "ce-time": f"{TIME[:-1]}.000000001Z"}
ABC = {"classes": ["a", "b", "c"]}


def capture(data, encoding="CSV", rows=1, **about):
    parts = {"endpointInput": {"data": "41,eu\n" * rows, "encoding": "CSV"}} if rows else {}
    parts["endpointOutput"] = {"data": data, "encoding": encoding}
    return {"captureData": parts, "eventMetadata": {"eventId": "e", "inferenceTime": TIME} | about}


def truth(id_, data):
    return {"groundTruthData": {"data": data, "encoding": "CSV"}, "eventMetadata": {"eventId": id_}}


def tensor(data, shape, datatype="FP32", name="output-0"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def logged(response, **settings):
    return Result(
        [read_response(Envelope(HEADERS), json.dumps(response).encode(), mapping(**settings))]
    )


def outputs(result):
    assert result.errors == []
    return [(row.id, row.predicted, *row.values) for row in result.rows]


@pytest.mark.parametrize(
    ("data", "settings", "expected"),
    [
        ("0.91", {}, [("e", 1, 0.91)]),
        ("0.09,0.91\n", {}, [("e", 1, 0.91)]),
        ("0.91\n0\n", {}, [("e/0", 1, 0.91), ("e/1", 0, 0)]),
        ("1.0", {}, [("e", 1, 1)]),
        ("1", {}, [("e", 1)]),
        ("1", {"threshold": 50}, [("e", 0, 1)]),
        ("1.0", {"positive": "2"}, [("e", 0)]),
        ("spam", {"positive": "spam"}, [("e", 1)]),
        ("1", {"positive": "spam"}, [("e", 1, 1)]),
        ("0.91,0", {"fields": {"score": "output.0", "prediction": "output.1"}}, [("e", 0, 0.91)]),
        ("0.91", {"fields": {"id": "order", "score": "p"}}, [("e", 1, 0.91)]),
        ("[0.09, 0.91]", {}, [("e", 1, 0.91)]),
        ('{"predictions": [{"score": 0.4, "predicted_label": 1}]}', {}, [("e", 1, 0.4)]),
        ('{"score": 0.4}\n{"score": 0.6}', {}, [("e/0", 0, 0.4), ("e/1", 1, 0.6)]),
        ('[{"label": "ham", "score": 0.98}]', {"positive": "spam"}, [("e", 0)]),
        ('{"risk": 0.91}', {"fields": {"score": "output.risk"}}, [("e", 1, 0.91)]),
        ("0.2,0.7,0.1", ABC, [("e", 1, 0.2, 0.7, 0.1)]),
        ("0,0.995", {}, [("e", 0, 0.005)]),
        ("0,0.005", {}, [("e", 0, 0.005)]),
        ("ham,0.75", {"positive": "spam"}, [("e", 0, 0.25)]),
        ("b,0.9", ABC, [("e", 1)]),
        ("[1, 0]", {}, [("e", 0, 0)]),
        ("c", ABC, [("e", 2)]),
    ],
)
def test_captured_output(data, settings, expected):
    for record in (capture(data), capture(base64.b64encode(data.encode()).decode(), "BASE64")):
        result = read(json_lines([record]), **settings)
        assert outputs(result) == expected
        assert set(result.column("label")) == {ABSENT}


def npy(values):
    np.save(file := io.BytesIO(), values)
    return base64.b64encode(file.getvalue()).decode()


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (capture("[0, 1, 1]", rows=3), [("e/0", 0), ("e/1", 1), ("e/2", 1)]),
        (capture("[1, 0]", rows=2), [("e/0", 1), ("e/1", 0)]),
        (capture("0.8,0.2", rows=2), [("e/0", 1, 0.8), ("e/1", 0, 0.2)]),
        (capture("0.1,0.9,0.8,0.2", rows=2), [("e/0", 1, 0.9), ("e/1", 0, 0.2)]),
        (capture(npy([1, 0]), "BASE64", rows=2), [("e/0", 1), ("e/1", 0)]),
    ],
)
def test_the_input_tells_how_many_rows_a_line_holds(record, expected):
    assert outputs(read(json_lines([record]))) == expected


@pytest.mark.parametrize(
    ("rows", "said"), [(0, "capture the input too"), (3, "2 values for 3 rows of input")]
)
def test_a_line_whose_rows_cannot_be_told_is_rejected(rows, said):
    assert said in read(json_lines([capture("[1, 0]", rows=rows)])).errors[0].message


def test_variants_that_share_an_id(tmp_path):
    for name, score in ("a", "0.9"), ("b", "0.2"):
        (tmp_path / name).write_text(json_lines([capture(score, inferenceId="x", eventId=name)]))
    (tmp_path / "truth").write_text(json_lines([truth("x", "1")]))
    feed = report(tmp_path)["models"]["default"]["label_feed"]
    assert feed["conflicting_predictions"] == 1
    assert "its own `model`" in feed["warning"]
    apart = report(tmp_path, sources=[{"file": str(tmp_path / n), "model": n} for n in "ab"])
    assert [counts(apart, model=name) for name in "ab"] == [(1, 0, 0, 0), (0, 0, 1, 0)]


def test_what_real_model_servers_answer(serve):
    """Recorded from MLServer 1.7.1 with scikit-learn, and KServe 0.21."""
    server = serve(config="auth: {token: all, kserve_token: logger}")
    headers = HEADERS | {"ce-type": "org.kubeflow.serving.inference.response"}
    answers = json.loads((Path(__file__).parent / "model_servers.json").read_text())
    accepted = {}
    for name, body in answers.items():
        body = base64.b64decode(body["gzip"]) if isinstance(body, dict) else body
        query = "token=logger" + "&id=body" * ("/infer" in name)
        reply = server.http.post(f"/api/v1/kserve?{query}", content=body, headers=headers)
        accepted[name] = reply.raise_for_status().json()["accepted"]
    assert sorted(filter(None, accepted.values())) == [2, 2, 2, 20]
    labels = [{"id": id_, "label": 1} for id_ in ("order-7/0", "both/0", "both/1", "r/1")]
    assert server.post(labels, params={"token": "logger"}).status_code == 401
    assert server.post(labels, headers={"Authorization": "Bearer logger"}).status_code == 401
    assert server.http.post("/api/v1/kserve?token=al", headers=headers).status_code == 401
    server.post(labels, headers={"Authorization": "Bearer all"})
    assert counts(status := server.status(), "1h", "churn") == (2, 0, 2, 0)
    assert status["rejected"] == {}
    assert "logger" not in server.log


def test_a_named_positive_takes_its_probability_from_the_prediction():
    tensors = [
        tensor(["ok", "fraud"], [2, 1], "BYTES", "predict"),
        tensor([0.2, 0.8, 0.9, 0.1], [2, 2], name="predict_proba"),
    ]
    assert outputs(logged({"outputs": tensors}, positive="fraud")) == [
        ("r/0", 0, 0.2),
        ("r/1", 1, 0.9),
    ]


def test_captured_input_gives_segments_and_features():
    result = read(json_lines([capture("0.9")]), segments=["input.1"], features=["input.0"])
    assert result.rows == [Row("e", "default", TIME, ABSENT, 1, [0.9, 41], ["eu"])]


def test_bad_records_are_named():
    records = [capture("0.9"), {"eventMetadata": {}}, capture("!", "BASE64"), capture("0.9,1")]
    result = read(json_lines(records), format="sagemaker")
    assert [error[:2] for error in result.errors] == [
        (2, "malformed"),
        (3, "malformed"),
        (4, "bad_score"),
    ]
    assert "'output.INDEX'" in result.errors[2].message


def test_ground_truth_joins_by_inference_id_else_event_id(tmp_path):
    (folder := tmp_path / "capture/2030/01").mkdir(parents=True)
    records = [
        capture("0.9", inferenceId="order"),
        capture("0.2"),
        capture("0.8\n0.1", eventId="b"),
    ]
    (folder / "09.jsonl").write_text(json_lines(records))
    labels = [truth("order", "1"), truth("e", "1"), truth("b", "0\n0")]
    (tmp_path / "truth.jsonl").write_text(json_lines(labels))
    assert counts(report(tmp_path / "capture", tmp_path / "truth.jsonl")) == (1, 1, 1, 1)


BATCH = [("r/0", 1, 0.91), ("r/1", 0, 0.2)]


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"predictions": [[0.09, 0.91], [0.8, 0.2]]}, BATCH),
        ({"predictions": [0.91, 0.2]}, BATCH),
        ({"predictions": [[0.91]]}, [("r", 1, 0.91)]),
        ({"predictions": [1, 0]}, [("r/0", 1), ("r/1", 0)]),
        ({"predictions": []}, []),
        ({"outputs": [tensor([0.09, 0.91, 0.8, 0.2], [2, 2])]}, BATCH),
        ({"outputs": [tensor([[0.09, 0.91], [0.8, 0.2]], [2, 2])]}, BATCH),
        ({"outputs": [tensor([0.91, 0.2], [2])]}, BATCH),
        ({"outputs": [tensor([1], [1, 1])]}, [("r", 1, 1)]),
        ({"outputs": [tensor([1], [1, 1], "INT64")]}, [("r", 1)]),
        (
            {
                "outputs": [
                    tensor([1], [1], "INT64", "label"),
                    tensor([0.6, 0.4], [1, 2], name="probabilities"),
                ]
            },
            [("r", 1, 0.4)],
        ),
    ],
)
def test_kserve_response(response, expected):
    result = logged(response)
    assert outputs(result) == expected
    assert {(row.model, row.time) for row in result.rows} <= {("churn", TIME)}


@pytest.mark.parametrize(
    "response",
    [
        {"error": "out of memory"},
        [0.9],
        {"outputs": [tensor([0.1, 0.2, 0.3], [2, 2])]},
        {"outputs": [tensor([0.1, 0.2, 0.3, 0.4], [2, 1])]},
        {"outputs": [tensor([0.1], [1]), tensor([0.1, 0.2], [2])]},
        {"predictions": [0] * 100_001},
    ],
    ids=lambda response: str(response)[:40],
)
def test_unusable_kserve_response(response):
    assert logged(response).rejected == {"malformed": 1}


KEYS = st.sampled_from(["predictions", "outputs", "shape", "data", "score", "label", "name"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(JSON, max_size=4), JSON)
def test_any_output_is_accounted_for(rows, other):
    result = logged({"predictions": rows})
    assert len(result.rows) + sum(result.rejected.values()) == len(rows)
    logged({"outputs": [tensor(rows, other), other]})
    records = [capture(json.dumps(other)), capture(other), truth(other, str(other))]
    result = read(json_lines(records))
    assert len(result.rows) + sum(result.rejected.values()) >= len(records)
