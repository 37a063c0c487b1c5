"""What every source's pair ids must satisfy."""

import pyarrow as pa
import pyarrow.compute as pc


def id_fault(labels: pa.Table) -> str | None:
    """What is wrong with a table of `pair_id` and `split`, if anything."""
    if pc.any(pc.equal(labels["pair_id"], "")).as_py():
        return "a row has no pair_id"
    tally = pc.value_counts(labels["pair_id"])
    repeated = tally.field("values").filter(pc.greater(tally.field("counts"), 1))
    if not len(repeated):
        return None
    splits = labels.filter(pc.field("pair_id") == repeated[0])["split"]
    where = "in both splits" if len(pc.unique(splits)) > 1 else f"on {len(splits)} rows"
    return f"the pair_id '{repeated[0]}' is {where} (repeated ids: {len(repeated):,})"
