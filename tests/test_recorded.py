"""Results that PaddlePaddle 1.8.5 and CNTK 2.7 gave on small inputs."""

import json
from pathlib import Path

import numpy as np
import pytest

from pyx_ops.testing import check_output


def decoded(value):
    if "dtype" in value:
        return np.array(value["data"], value["dtype"]).reshape(value["shape"])
    return value


LINES = (Path(__file__).parent / "data/recorded.jsonl").read_text().splitlines()
RECORDS = [json.loads(line, object_hook=decoded) for line in LINES]


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["call"])
def test_recorded(ops, record):
    got = getattr(ops, record["call"])(*record["args"], **record["kwargs"])
    got = got if isinstance(got, tuple) else (got,)
    check_output(got, tuple(record["expect"]), atol=record["atol"], rtol=0)
