import pytest

from evolvent.estimators import documents
from evolvent.estimators.documents import read_document, read_format, write_document


def test_document_round_trip(tmp_path):
    path = tmp_path / "m.json"
    body = {"names": ["größe", 'it\'s "x"'], "cut": 0.1 + 0.2}
    write_document(path, "kind", 1, body)
    assert read_format(path) == "kind"
    assert read_document(path, "kind", {1: dict, 2: list}) == {
        "format": "kind",
        "version": 1,
        **body,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"format": "kind",\n', "truncated"),
        (b"\x80\x04\x95", "not valid JSON"),
        (b'{"x":' + b"[" * 100_000, "not valid JSON"),
        (b'{"format": "kind", "version": 1, "x": NaN}', "not valid JSON"),
        (b"[1]", "names no format"),
        (b'{"format": "other", "version": 1}', "'other', not 'kind'"),
        (b'{"format": "kind", "version": true}', "no valid version"),
        (b'{"format": "kind", "version": 2}', "Upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_errors(tmp_path, content, message):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(ValueError, match=rf"m\.json.*{message}"):
        read_document(tmp_path / "m.json", "kind", {1: dict})


def test_size_limit(tmp_path, monkeypatch):
    path = tmp_path / "m.json"
    write_document(path, "kind", 1, {"text": "x" * 100})
    before = path.read_bytes()
    monkeypatch.setattr(documents, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="limit"):
        write_document(path, "kind", 1, {"text": "y" * 100})
    with pytest.raises(ValueError, match="limit"):
        read_format(path)
    assert path.read_bytes() == before


def test_value_count_limit(tmp_path):
    (tmp_path / "m.json").write_text('{"format": "kind", "x": [' + "[]," * 9_000_000 + "[]]}")
    with pytest.raises(ValueError, match="8,000,000 values"):
        read_format(tmp_path / "m.json")
