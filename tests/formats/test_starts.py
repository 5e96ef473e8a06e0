"""Packed model files, and the start that lies beside them."""

import bz2
import gzip
import hashlib
import json
import lzma

import numpy as np
import pytest
from helpers import INPUTS, cli

import fastlmdp as fl
from fastlmdp.commands.solving import describe_start
from fastlmdp.formats.files import ModelFile

MODEL = (INPUTS / "start-by-context/model.csv").read_text()
START = "idstate,probability\n1,1\n"
PACKERS = {"": bytes, ".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress}


def packed(path, text, packing=""):
    path = path.with_name(path.name + packing)
    path.write_bytes(PACKERS[packing](text.encode()))
    return path


def value(path, **options):
    return fl.plan(fl.load_model(path, horizon=2, **options), informed=False).value


@pytest.mark.parametrize(
    ("name", "best", "start"),
    [
        ("packed-gz/training.csv.gz", 8, "initial.csv.gz"),
        ("packed-xz/training.csv.xz", 8, "initial.csv.xz"),
        ("start-by-context/model.csv", 5, "initial.csv"),
    ],
)
def test_the_start_beside_a_model_is_read_and_named(name, best, start):
    assert value(INPUTS / name) == best
    assert describe_start(INPUTS / name, None) == f"start from {start}"


def test_solve_says_its_start_and_nothing_else():
    done = cli("solve", INPUTS / "packed-xz/training.csv.xz", "--horizon=2", "--json")
    assert (json.loads(done.stdout)["start"], done.stderr) == ("start from initial.csv.xz", "")


def test_a_library_adds_no_line_to_a_refusal(tmp_path):
    (tmp_path / "a.csv").write_bytes(lzma.compress(MODEL.encode()) + b"\x81")
    (line,) = cli("solve", tmp_path / "a.csv", "--horizon=2", status=2).stderr.splitlines()
    assert "an xz file without the suffix .xz" in line


@pytest.mark.parametrize("other", PACKERS)
@pytest.mark.parametrize("packing", PACKERS)
def test_packings_may_be_mixed_and_leave_the_digest_alone(tmp_path, packing, other):
    model = packed(tmp_path / "model.csv", MODEL, packing)
    packed(tmp_path / "initial.csv", START, other)
    prior = packed(tmp_path / "prior.csv", "idoutcome,probability\n0,0.25\n1,0.75\n", other)
    side = packed(tmp_path / "side.csv", "0.8,0.2\n0.2,0.8\n", other)
    assert value(model, prior=prior, side=side) == pytest.approx(9)
    digest = hashlib.sha256(hashlib.sha256(MODEL.encode()).digest() + START.encode())
    assert ModelFile.read(model).digest == digest.hexdigest()


@pytest.mark.parametrize("packing", [".gz", ".xz", ".bz2"])
def test_a_damaged_packing_is_refused(tmp_path, packing):
    model = packed(tmp_path / "model.csv", MODEL, packing)
    for data in (model.read_bytes()[:-9], MODEL.encode()):
        model.write_bytes(data)
        with pytest.raises(fl.InputError, match="cannot read"):
            value(model)


def test_two_starts_are_refused_by_name_unless_a_state_is_given(tmp_path):
    model = packed(tmp_path / "model.csv", MODEL)
    for packing in ("", ".xz"):
        packed(tmp_path / "initial.csv", START, packing)
    with pytest.raises(fl.InputError, match=r"initial\.csv or .*initial\.csv\.xz\. Keep only one"):
        value(model)
    assert value(model, start=1) == 8


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,1\n7,1,1", "line 3: idoutcome is '7', but the model has no such context"),
        ("0,0,1", "no row for context 1"),
        ("0,0,1\n1,1,0.5", "of context 1 sum to 0.5, not 1"),
        ("0,0,1\n1,5,1", "idstate is '5', but the model has no such state"),
        ("0,0,1\n1,0,2\n1,1,-1", "cannot be negative"),
    ],
)
def test_a_wrong_start_by_context_is_refused(tmp_path, rows, message):
    packed(tmp_path / "initial.csv", f"ID Outcome,idstate,probability\n{rows}\n")
    with pytest.raises(fl.InputError, match=message):
        value(packed(tmp_path / "model.csv", MODEL))


def test_a_start_by_context_round_trips(tmp_path):
    fl.save_model(
        fl.load_model(INPUTS / "start-by-context/model.csv", horizon=2), tmp_path / "a.csv"
    )
    np.testing.assert_array_equal(fl.load_model(tmp_path / "a.csv", horizon=2).initial, np.eye(2))


def test_saving_notices_packed_files(tmp_path):
    model = fl.load_model(packed(tmp_path / "model.csv", MODEL, ".xz"), horizon=2, start=0)
    with pytest.raises(fl.InputError, match=r"would change how model\.csv\.xz starts"):
        fl.save_model(model, tmp_path / "other.csv")
    packed(tmp_path / "initial.csv", START, ".gz")
    with pytest.raises(fl.InputError, match=r"initial\.csv\.gz holds another start"):
        fl.save_model(model, tmp_path / "other.csv")
