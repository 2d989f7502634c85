"""The flags that several commands share. Each is None until given, so that settings can fill in."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

COLUMNS, EVIDENCE, THRESHOLD = "Columns", "More evidence", "Threshold"
OUTPUT, LOOK, FILES, LOADING = "Output", "Look", "Reading files", "Loading models"
PARTS = "Parts beside the model"

Flag = inspect.Parameter


def option(
    name: str, kind: Any, metavar: str | None, panel: str, text: str, spelling: str = ""
) -> Flag:
    declared = typer.Option(
        spelling or "--" + name.replace("_", "-"),
        metavar=metavar,
        help=text,
        rich_help_panel=panel,
        show_default=False,
    )
    return Flag(name, Flag.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, declared])


def taking(*flags: Flag) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags, which reach it through its **keywords."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        parameters = [*list(signature.parameters.values())[:-1], *flags]
        command.__dict__["__signature__"] = signature.replace(parameters=parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


Many = list[str]

# fmt: off
TARGET = (
    option("target", Many, "COL|GLOB", COLUMNS, "The column of true values; repeat for several outputs."),
    option("positive", str, "LABEL", COLUMNS, "The class to detect. Default: the second of the two."),
    option("task", str, "KIND", COLUMNS, "binary, multiclass, multilabel, multioutput_classification, regression or multioutput_regression."),
    option("weight", str, "COL", COLUMNS, "A weight for each row."),
    option("frequency_weights", bool, None, COLUMNS, "The weights count identical cases."),
    option("id", str, "COL", COLUMNS, "The column that identifies a row, and joins its labels."),
    option("split", str, "COL", COLUMNS, "The column that marks training, validation and test rows."),
    option("group", str, "COL", COLUMNS, "Rows that belong together, such as one patient's."),
    option("slice", Many, "COL", COLUMNS, "Report on each group of this column; repeatable."),
    option("ignore", Many, "COL|GLOB", COLUMNS, "A column that is neither input nor target."),
)
MODEL = (
    option("feature", Many, "COL|GLOB", COLUMNS, "The inputs, in order, of a model that records no names."),
    option("against", Many, "[NAME=]MODEL", EVIDENCE, "Another model to compare with; repeatable."),
    option("cv", int, "K", EVIDENCE, "Cross-validate a clone on the training rows, in K folds."),
    option("image", str, "28x28", EVIDENCE, "The inputs are pixels: test shifts, rotations and noise."),
    option("preprocess", Many, "FILE|FILE.py:FUNC", PARTS, "A fitted transformer or a function to apply first; repeat, in order."),
    option("no_preprocess", bool, None, PARTS, "The rows are ready, whatever lies beside the model."),
    option("target_transform", str, "NAME|FILE", PARTS, "What was done to the target for training: log, log1p, log10, sqrt, none or a saved scaler."),
    option("label", Many, "CODE=LABEL", PARTS, "The file's label for one of the model's codes; repeat for each."),
    option("label_encoder", str, "FILE", PARTS, "The fitted encoder of the labels."),
    option("missing", str, "VALUE", PARTS, "The value that an XGBoost model took as missing; 0 for a sparse matrix."),
    option("code", Many, "FILE.py|FOLDER|PACKAGE", LOADING, "What defines the model's own classes."),
    option("python", str, "PATH|current", LOADING, "The Python to predict in. Default: one that matches the model."),
    option("trust", bool, None, LOADING, "Load whatever the model file holds. It can run any code."),
)
PREDICTIONS = (
    option("prediction", Many, "COL", COLUMNS, "Predicted labels or values; repeat for more models."),
    option("score", Many, "COL", COLUMNS, "Scores for the positive class; repeat for more models."),
    option("probability", Many, "CLASS=COL", COLUMNS, "The probability of one class; repeat for each."),
    option("lower_is_positive", bool, None, COLUMNS, "A lower score means the positive class."),
)
EVALUATION = (
    option("train", str, "FILE", EVIDENCE, "The training rows, to assess overfitting, overlap and drift."),
    option("train_labels", str, "FILE", EVIDENCE, "The training rows' true values, if kept apart."),
    option("policy", str, "FILE", EVIDENCE, "Release rules, in TOML. Anything but a pass exits 1."),
    option("metric", Many, "FILE.py:FUNC", EVIDENCE, "A metric of your own; repeatable."),
    option("examples", bool, None, EVIDENCE, "Put the worst-predicted rows into the report.", "--examples/--no-examples"),
    option("seed", int, "N", EVIDENCE, "Seeds all resampling. Default: 0."),
    option("threshold", float, "T", THRESHOLD, "Flag scores of T or more, in place of the model's own labels."),
    option("min_precision", float, "P", THRESHOLD, "Find the threshold that gives this precision."),
    option("min_recall", float, "R", THRESHOLD, "Find the threshold that gives this recall."),
    option("cost_fp", float, "C", THRESHOLD, "The cost of a false alarm; with --cost-fn."),
    option("cost_fn", float, "C", THRESHOLD, "The cost of a miss; with --cost-fp."),
    option("validation", str, "FILE", THRESHOLD, "Rows to choose the threshold on."),
    option("separator", str, "CHAR", FILES, "The character between fields."),
    option("decimal", str, ".|,", FILES, "The decimal mark."),
    option("date_order", str, "dmy|mdy", FILES, "Whether 03/04/2025 has the day or the month first."),
    option("sheet", str, "NAME", FILES, "The sheet of a workbook."),
    option("encoding", str, "NAME", FILES, "The text encoding."),
    option("header", bool, None, FILES, "Whether the file has a header.", "--header/--no-header"),
    option("scheduler", str, "ADDRESS", FILES, "Read and score on this Dask cluster."),
    option("name", str, "TEXT", LOOK, "The model's name, or the release's."),
    option("title", str, "TEXT", LOOK, "The report's title."),
    option("notes", str, "TEXT", LOOK, "Notes on the model's intended use."),
    option("logo", str, "FILE", LOOK, "A PNG, JPEG or SVG logo."),
    option("accent", str, "#RRGGBB", LOOK, "The accent colour."),
    option("paper", str, "A4|Letter", LOOK, "The PDF's page size."),
    option("class_name", Many, "CLASS=NAME", LOOK, "A display name for a class; repeatable."),
    option("class_order", str, "A,B,C", LOOK, "The order of the classes."),
    option("config", str, "FILE", OUTPUT, "Settings. Default: reportgen.toml or pyproject.toml."),
)
DOCUMENTS = (
    option("out", str, "DIR", OUTPUT, "The folder to write to. Default: report."),
    option("format", str, "LIST", OUTPUT, "Some of html,pdf,json,md,junit. Default: html,pdf,json."),
    option("language", str, "en|fr", LOOK, "The report's language. Default: en."),
    option("templates", str, "DIR", LOOK, "Templates that override the built-in ones."),
    option("quiet", bool, None, OUTPUT, "Print only warnings and errors."),
)
# fmt: on
