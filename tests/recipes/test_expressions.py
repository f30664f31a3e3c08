import math

import awkward as ak
import numpy as np
import pytest

import hep_datasets
import plain
from support import build, in_file_order

NAN = math.nan
EVENTS = {
    "event": np.array([2**64 - 1, 7, 2**53 + 1], "u8"),
    "n": np.array([3, 0, 1], "u4"),
    "met": np.array([10, 20, 0.1], "f4"),
    "flag": [True, False, True],
    "odd name": [1.0, 2.0, 3.0],
    "kind": ["a", "b", "a"],
    "pt": [[50.0, 20.0, 40.0], [], [35.0]],
    "eta": [[0.5, -1.0, 2.0], [], [0.0]],
    "phi": [[3.0, -3.0, 0.0], [], [1.0]],
    "link": [[2, -1], [0], [5, 0]],
    "hits": [[[1.0, 2.0], [], [3.0]], [], [[4.0, 5.0, 6.0]]],
}
JETS = list(zip(EVENTS["pt"][0], EVENTS["eta"][0], EVENTS["phi"][0], [1] * 3, strict=True))
VALUES = {
    "n - 1": [2, -1, 0],
    "-n * 2 + 1e-3": [-5.999, 0.001, -1.999],
    "n / 2 + n // 2 + n % 2 + n ** 2": [12.5, 0, 2.5],
    "7 // n": [2, NAN, 7],
    "event % 10": [5, 7, 3],
    "event == 9007199254740992": [0, 0, 0],
    "event >> 60": [15, 0, 0],
    "(n & 2) | 4": [6, 4, 4],
    "met > 0.1": [1, 1, 1],  # as in C++, the float32 is widened and the literal is not narrowed
    "0 < n <= 1": [0, 0, 1],
    "flag and not n > 2 or met == 20": [0, 1, 1],
    "flag & ~(n > 2) | (met == 20)": [0, 1, 1],
    "flag + flag": [2, 0, 2],
    "`odd name` * pi": [math.pi, 2 * math.pi, 3 * math.pi],
    "kind == 'a'": [1, 0, 1],
    "pt[0]": [50, NAN, 35],
    "pt[-1]": [40, NAN, 35],
    "pt[n - 1] + 1": [41, NAN, 36],
    "pt[pt > 30][1]": [40, NAN, NAN],
    "sum(pt[1:]) + sum(pt[:-1])": [130, 0, 0],
    "sum(pt[link]) + count(pt[link])": [41, 0, 36],
    "n == 0 or pt[0] > 40": [1, 1, 0],
    "n > 0 and pt[0] > 40": [1, 0, 0],
    "not pt[0] > 40": [0, NAN, 1],
    "where(n > 0, pt[0], -1)": [50, -1, 35],
    "where(isfinite(pt[1]), pt[1], 0)": [20, 0, 0],
    "sum(pt * met)": [1100, 0, 3.5],
    "min(pt) + max(pt) + mean(pt)": [70 + 110 / 3, NAN, 105],
    "min(n, 2) + max(met, 15)": [17, 20, 16],
    "count(pt) * 10 + count(pt > 30)": [32, 0, 11],
    "any(pt > 45) + 2 * all(pt > 30)": [1, 2, 2],
    "clip(met, 1, 15)": [10, 15, 1],
    "abs(-n) + sqrt(4) + log(exp(1)) + log10(100) + floor(1.5) + hypot(3, 4) + atan2(0, 1)": [
        14,
        11,
        12,
    ],
    "sum(max(hits))": [5, 0, 6],
    "sum(sum(hits[hits > 1] * pt))": [220, 0, 525],
    "sum(hits[0]) + sum(hits[:, 1])": [5, 0, 20],
    "count(hits[pt > 30][1])": [1, 0, 0],
    "delta_phi(phi[0], phi[1])": [6 - math.tau, NAN, NAN],
    "delta_r(eta[0], phi[0], eta[1], phi[1])": [math.hypot(1.5, 6 - math.tau), NAN, NAN],
    "mass(pt, eta, phi, 1)": [plain.mass(JETS), NAN, 1],
    "mass(pt[0], eta[0], phi[0], 1, pt[1], eta[1], phi[1], 1)": [plain.mass(JETS[:2]), NAN, NAN],
    "later + 1": [7, 1, 3],
    "3": [3, 3, 3],
}
REFUSED = {
    "__import__('os').system('true')": "not one of the allowed functions",
    "met.__class__": "attribute access is not allowed",
    "met.real": "Attribute access is not allowed",
    "np.log(met)": "Did you mean 'log'",
    "(lambda: 1)()": "not one of the allowed functions",
    "[x for x in pt]": "not allowed",
    "1 if flag else 2": "use where",
    "n > 1 && flag": "write and",
    "n = 1": "a comparison is ==",
    "n > 1 & met < 5": "bind tighter",
    "flag & n > 2": "parentheses",
    "met ^ 2": r"a power is \*\*",
    "~n": "needs a condition",
    "sum(met)": "needs a list",
    "met[0]": "only a list can be indexed",
    "pt[0.5]": "whole number",
    "hypot(1)": "takes 2 arguments",
    "kind + 1": "text can only be compared",
    "kind == 1": "text cannot be compared with a number",
    "sum(ptt)": r"no branch 'ptt' in .*a\.parquet\. Did you mean 'pt'",
    "sum(pt + link)": "pt and link are lists of different lengths",
    "sum(pt[link > 0])": "pt and link > 0 are lists of different lengths",
    "n * 2**1 + n * 4611686018427387904": "overflows 64 bits",
    "event - 1": "above 2",
    "(" * 500 + "1" + ")" * 500: "nested at most",
    "1" + " + 1" * 400: "nested at most",
    "1" * 30_000: "at most 20,000 characters",
}


@pytest.fixture
def file():
    ak.to_parquet(ak.Array(EVENTS), "a.parquet")
    return "a.parquet"


def test_values(file):
    define = {f"v{index}": text for index, text in enumerate(VALUES)} | {
        "later": "last * 2",
        "last": "n",
    }
    found = in_file_order(
        build({"files": file, "define": define, "branches": "met", "observers": list(define)})
    )
    for index, (text, expected) in enumerate(VALUES.items()):
        np.testing.assert_allclose(found[f"observers/v{index}"], expected, rtol=1e-7, err_msg=text)


@pytest.mark.parametrize("text", REFUSED, ids=lambda text: text[:30])
def test_refusals_give_the_key_and_the_cause(file, text):
    with pytest.raises(hep_datasets.Error, match=rf"select\[1\]: .*{REFUSED[text]}"):
        build({"files": file, "select": ["n >= 0", text], "branches": "met"})


def test_the_deepest_expression_and_a_long_chain_of_definitions_work(file):
    define = {"d0": "n" + " + 1" * 190} | {
        f"d{index}": f"d{index - 1} + 1" for index in range(1, 1200)
    }
    found = in_file_order(
        build({"files": file, "define": define, "branches": "met", "observers": ["d1199"]})
    )
    assert found["observers/d1199"].tolist() == [1392, 1389, 1390]


@pytest.mark.parametrize("wrong", ["mett", "met[0]"])
def test_an_unused_definition_is_blamed_and_not_its_user(file, wrong):
    with pytest.raises(hep_datasets.Error, match=r"define\.inner: "):
        build({"files": file, "branches": "met", "define": {"outer": "inner + 1", "inner": wrong}})


def test_a_cycle_is_named(file):
    with pytest.raises(hep_datasets.Error, match=r"define: .*cycle: (a -> b -> a|b -> a -> b)"):
        build({"files": file, "define": {"a": "b + 1", "b": "a + 1"}})


def test_expressions_are_checked_before_any_event_is_read(file, capsys):
    import tensorflow_datasets as tfds

    tfds.enable_progress_bar()
    try:
        with pytest.raises(hep_datasets.Error, match=r"define\.unused: no branch 'mett'"):
            build({"files": file, "define": {"unused": "mett"}})
    finally:
        tfds.disable_progress_bar()
    printed = capsys.readouterr().err
    assert ("Opening" in printed, "Pass 1" in printed) == (True, False)
