import pytest

from monitor.inputs.patterns import covers, expand


@pytest.mark.parametrize(
    ("pattern", "subfolders", "expected"),
    [
        ("logs[1]", False, ["b.csv"]),
        ("logs[1]", True, ["b.csv", "day/a.csv"]),
        ("logs[1]/b.csv", False, ["b.csv"]),
        ("logs*/**/a.*", False, ["day/a.csv"]),
        ("absent", True, []),
    ],
)
def test_a_name_a_folder_or_a_glob(tmp_path, pattern, subfolders, expected):
    (tmp_path / "logs[1]" / "day").mkdir(parents=True)
    for name in ("b.csv", "day/a.csv", ".hidden"):
        (tmp_path / "logs[1]" / name).touch()
    found = expand(str(tmp_path / pattern), subfolders=subfolders)
    assert list(found) == [str(tmp_path / "logs[1]" / name) for name in expected]


@pytest.mark.parametrize("pattern", ["d", "d/a", "*", "**", "**/a", "*/*/?", "d/.*", "**/e/**"])
def test_it_covers_what_it_expands_to(tmp_path, pattern):
    paths = [tmp_path / name for name in ("a", "d/a", "d/.a", "d/e/a", "d/e/bb", "d/.f/a")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    pattern = str(tmp_path / pattern)
    covered = {str(path) for path in paths if covers(pattern, str(path))}
    assert covered == set(expand(pattern, subfolders=False))
