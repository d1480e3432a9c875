import csv
import io
import json
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

MODEL = Path(__file__).parents[1] / "proton_range" / "model-version-1.json"
CLEAN = """spot,protons,depth,gammas
a,1e8,1,11739
a,1e8,3,11739
a,1e8,5,12974
a,1e8,7,12974
b,1e8,1,12341
b,1e8,3,12341
b,1e8,5,12341
b,1e8,7,12341
"""


@pytest.fixture
def estimate(cli, tmp_path):
    def call(text, *options):
        (tmp_path / "spots.csv").write_text(text)
        return cli("range", "estimate", tmp_path / "spots.csv", "--model", MODEL, *options)

    return call


@pytest.fixture
def example(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("range", "example", "example")[0] == 0
    return Path("example/training.csv")


@pytest.mark.parametrize("method", ["template", "forward", "lasso"])
def test_the_example_is_fitted_and_estimated(cli, example, method):
    assert cli("range", "fit", example, "--out", "model.json", "--method", method)[::2] == (0, "")
    status, out, err = cli("range", "estimate", "example/spots.csv", "--model", "model.json")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert status == 0
    assert [float(row["shift"]) for row in rows[:3]] == pytest.approx([0, 1.5, -3], abs=1)
    assert [row["status"] for row in rows] == ["ok", "ok", "ok", "edge"]
    assert "1 of 4 spots flagged 'edge'" in err


def test_fit_replaces_a_model_only_when_told_to_and_never_its_table(cli, example):
    table, model = example.read_text(), Path("model.json")
    model.write_text("earlier")
    assert cli("range", "fit", example, "--out", model)[0] == 2
    assert model.read_text() == "earlier"
    assert cli("range", "fit", example, "--out", example.resolve(), "--force")[0] == 2
    assert example.read_text() == table
    assert cli("range", "fit", example, "--out", model, "--force")[0] == 0
    assert json.loads(model.read_text())["version"] == 1


def test_fit_warns_when_the_training_spots_have_the_wrong_protons(cli, example):
    example.write_text(example.read_text().replace(".5,100000000", ".5,300000000"))
    status, _, err = cli("range", "fit", example, "--out", "model.json")
    assert status == 0
    assert "fit no template" in err


def test_lasso_names_the_extra_that_it_needs(cli, example, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.linear_model", None)
    status, _, err = cli("range", "fit", example, "--out", "model.json", "--method", "lasso")
    assert status == 2
    assert "the extra 'range'" in err


def test_a_spreadsheets_table_in_centimetres_and_another_order_gives_the_same_result(estimate):
    rows = sorted((line.split(",") for line in CLEAN.split()[1:]), key=lambda row: -int(row[2]))
    body = "".join(f"{count};0,{depth};{spot};1,00E+08\r\n" for spot, _, depth, count in rows)
    assert estimate(f"\ufeffField 2;;;\r\n\r\nGamma;Depth (cm);SPOT;Protons\r\n{body};;;\r\n") == estimate(CLEAN)
    shifts = [row["shift"] for row in json.loads(estimate(CLEAN, "--json")[1])]
    assert shifts == pytest.approx([3, 1], abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b,1e8,7,12341\n", "", "the bins of spot 'b' (3 bins from 1 to 5 mm) differ"),
        (",12341", ",0", "spot 'b': the profile of gammas is empty"),
        ("b,1e8,7,12341", "b,1e8,7,", "line 9: column 'gammas' needs a number"),
        ("b,1e8,7", "b,2e8,7", "'protons' changes within spot 'b'"),
        ("b,1e8,7", ",1e8,7", "line 9: the spot has no name"),
        ("b,", "a,", "line 6: spot 'a' already has this depth"),
        ("spot,", "name,", "in the column 'spot'"),
        ("gammas", "counts", "no column 'neutrons' or 'gammas'"),
        ("protons", "MU", "no column 'protons'"),
        ("depth", "depth (in)", "must be in mm"),
        ("depth", "depth (cm)", "from 10 to 70 mm, but the model has 4 bins from 1 to 7 mm"),
    ],
)
def test_a_bad_table_gets_one_line_that_names_the_cause(estimate, old, new, message):
    status, out, err = estimate(CLEAN.replace(old, new))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_spots_name_stays_text(estimate):
    out = estimate(CLEAN.replace("\na,", "\n=1+1,").replace("\nb,", "\n\x1b[2J,"))[1]
    assert [row[0] for row in csv.reader(io.StringIO(out))] == ["spot", "'=1+1", r"'\x1b[2J'"]


def test_a_name_is_no_formula_for_a_spreadsheet_that_splits_at_semicolons(estimate):
    assert "\nab;'=1+1," in estimate(CLEAN.replace("\na,", '\n"ab;=1+1",'))[1]


def test_the_study_prints_the_same_figures_as_json_and_as_a_table_and_plots_them(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = json.loads(cli("range", "study", "--repeats", 1, "--json")[1])["results"]
    assert imread("range-study.png").std() > 0
    default = [row for row in results if row["method"] == "template (default)" and not row["gain_error"]]
    assert [row["protons"] for row in default] == [1e6, 3e6, 1e7, 3e7, 1e8]
    line = next(line for line in cli("range", "study", "--repeats", 1)[1].splitlines() if "(default)" in line)
    assert line.split()[3::2] == [f"{row['rmse']:.2f}" for row in default]
