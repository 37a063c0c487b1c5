"""Parquet files and Hub datasets, which both arrive as Arrow batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from personarig.errors import UserError
from personarig.sources.columns import BATCH_ROWS, Batch, Part, Route
from personarig.sources.text_files import SAMPLE_ROWS, routes_of_records


def open_parquet(path: Path) -> Part:
    failure = f"Cannot read {path} as Parquet"

    def batches(names: list[str]) -> Iterator[Batch]:
        # Buffered and not read ahead, so that a huge row group is never in memory whole.
        with _blamed_on_source(failure), pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=names):
                yield {name: batch[name] for name in names}

    with _blamed_on_source(failure):
        return Part(str(path), _routes(pa.struct(pq.read_schema(path)), ()), batches)


def open_hub(source: str, subset: str | None, split: str, setting: str) -> Part:
    """`source` is owner/name@commit."""
    import datasets

    name, _, revision = source.partition("@")
    failure = f"Cannot read the Hub dataset {name} (see source, subset and split under {setting})"

    load = partial(
        datasets.load_dataset, name, subset, split=split, revision=revision or None, streaming=True
    )

    def batches(names: list[str]) -> Iterator[Batch]:
        with _blamed_on_source(failure):
            table = dataset
            if dataset.info.builder_name == "parquet":  # or every column is fetched, and most dropped
                table = load(columns=names)
            elif dataset.info.builder_name == "csv":  # or 007 is a number and NA is nothing
                texts = datasets.Features({str(route[0]): datasets.Value("string") for route in routes})
                table = load(features=texts, na_filter=False)
            for batch in table.select_columns(names).with_format("arrow").iter(SAMPLE_ROWS):
                yield {name: batch[name] for name in names}

    with _blamed_on_source(failure):
        dataset = load()
        if dataset.features:
            routes = _routes(pa.struct(dataset.features.arrow_schema), ())
        else:
            routes = routes_of_records(list(dataset.take(SAMPLE_ROWS)))
    return Part(f"The Hub dataset {name}", routes, batches)


@contextmanager
def _blamed_on_source(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries and their HTTP client share no narrower class
        raise UserError(f"{failure}: {error}") from error


def _routes(kind: pa.DataType, above: Route) -> list[Route]:
    if pa.types.is_struct(kind):
        return [route for field in kind for route in _routes(field.type, (*above, field.name))]
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _routes(kind.value_type, (*above, 0))
    return [above]
