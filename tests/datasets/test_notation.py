import copy
import pickle

import msgspec
import pandas as pd

from evolvent.datasets.notation import Notation, Notations

WEATHER = Notation(is_text=True, na_values=("?",), spellings=(("SUNNY", "Sunny"), ("fog ", "fog")))


def test_restrict_spellings_removes_other_values():
    restricted = WEATHER.restrict_spellings(["Sunny"])
    assert restricted.spellings == (("SUNNY", "Sunny"),)
    assert b"fog" not in msgspec.json.encode(restricted) + pickle.dumps(restricted)


def test_notation_json_round_trip():
    assert msgspec.json.decode(msgspec.json.encode(WEATHER), type=Notation) == WEATHER


def test_frame_attrs_copy_pickle_and_parquet(tmp_path):
    frame = pd.DataFrame({"outlook": ["Sunny"]})
    frame.attrs["notation"] = Notations({"outlook": WEATHER})
    assert copy.deepcopy(frame.attrs)["notation"]["outlook"] is WEATHER
    restored = pickle.loads(pickle.dumps(pd.concat([frame, frame])))
    assert dict(restored.attrs["notation"]) == {"outlook": WEATHER}
    restored.to_parquet(tmp_path / "weather.parquet")
    assert len(pd.read_parquet(tmp_path / "weather.parquet")) == 2
