"""A result as data frames, and as a workbook."""

import io
import json

import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import monitors
from monitors.exports.workbook import workbook
from tests.monitors.cases import command
from tests.report.results import DATA, KINDS, result_of
from tests.report.test_older_formats import stored


@pytest.mark.parametrize("kind", KINDS)
def test_every_cell_is_a_plain_value(kind):
    for name, frame in monitors.tables(result_of(kind)).items():
        assert not frame.map(lambda cell: isinstance(cell, list | dict | tuple)).any(axis=None), (
            name
        )


def test_the_demos_tables_hold_its_rows_figures():
    tables, sample = monitors.tables(result_of("demo")), pd.read_csv(DATA / "sample.csv")
    assert list(tables)[:3] == ["summary", "issues", "findings"]
    assert tables["summary"].set_index("key").value["status"] == "fail"
    auc = tables["performance"].set_index("measure")["sample"]["auc"]
    assert auc == pytest.approx(roc_auc_score(sample.defaulted, sample.probability), abs=1e-4)
    sectors = tables["buckets"].query("column == 'sector'").set_index("bucket").eval_count
    assert sectors.to_dict() == sample.sector.value_counts().to_dict()
    missed = tables["confusion_matrix"].query("actual == '1' and predicted == '0'").share.item()
    assert missed == pytest.approx((sample.defaulted > sample.prediction).mean(), abs=1e-4)
    by_issue = tables["findings"].issue.value_counts().to_dict()
    assert by_issue == tables["issues"].set_index("issue").findings.to_dict()
    assert pd.api.types.is_datetime64_dtype(tables["rows_by_day"].day)


def test_a_result_of_version_1_has_its_tables():
    old = stored("demo")
    tables = monitors.tables(old)
    assert tables["findings"].message.tolist() == [f["message"] for f in old["findings"]]
    assert len(tables["issues"]) == 2


def test_the_command_writes_a_sheet_for_each_table(tmp_path):
    file, out = tmp_path / "result.json", tmp_path / "tables.XLSX"
    file.write_text(json.dumps(result_of("demo")))
    assert command("report", file, "--out", out).exit_code == 0
    sheets, tables = pd.read_excel(out, None, engine="openpyxl"), monitors.tables(file)
    assert list(map(len, sheets.values())) == list(map(len, tables.values()))
    for name in ("main_measures", "group_rates", "rows_by_day"):
        numbers = tables[name].select_dtypes(exclude=object)
        pd.testing.assert_frame_equal(sheets[name][numbers.columns], numbers, check_dtype=False)
    refused = command("report", file, "--out", tmp_path / "tables.csv")
    assert refused.exit_code == 2 and ".xlsx" in refused.stderr


def test_users_text_stays_text():
    texts = ["=1+1", "{=A1}", "+7", "-x", "@a", "007", "1e5", "2026-03-01", "TRUE", "#N/A", " a "]
    texts += ["https://example.com", "<r><t>bold</t></r>", "<r>a & b</r>", "女性"]
    content = workbook({"names": pd.DataFrame({"=title": texts})})
    cells = openpyxl.load_workbook(io.BytesIO(content))["names"]["A"]
    assert [cell.value for cell in cells] == ["=title", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
