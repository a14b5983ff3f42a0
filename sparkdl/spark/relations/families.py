"""Collecting some real parents with their children, for a report. The same hash picks both, so no join is needed."""

from __future__ import annotations

from collections.abc import Mapping

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sparkdl.spark.columns import column
from sparkdl.spark.relations.joins import as_key, collected, hash_of, is_among, names_parent
from sparkdl.tabular.relations.plan import LinkPlan, TablePlan
from sparkdl.tabular.report.database import families
from sparkdl.tabular.report.database.families import Families

_SIZE, _PLACE = "[size]", "[place]"
_SLACK = 4  # A share gives only about the rows that are wanted.


def real_families(frames: Mapping[str, DataFrame], link: LinkPlan, child: TablePlan, seed: int) -> Families:
    """Sample the families of a `link` from a `child`, among the `frames`, as the `seed` decides."""
    parent, frame, share = frames[link.link.parent], frames[child.name], families.share_of_parents(link)
    parents = collected(parent.where(is_among(hash_of(link.parent_key, seed), share)), _SLACK * families.MAX_PARENTS)

    keys = {f"[key] {name}": as_key(frame, own, parent.schema[name].dataType) for own, name in link.key_pairs}
    family = hash_of(list(keys), seed)
    order = [*map(column, (*link.link.order, *child.key) if link.link.order else ()), hash_of(frame.columns)]
    chosen = frame.withColumns(keys).where(names_parent(link.link.columns) & is_among(family, share))
    counted = chosen.withColumns(
        {
            _SIZE: F.count("*").over(Window.partitionBy(family)),
            _PLACE: F.row_number().over(Window.partitionBy(family).orderBy(*order)),
        }
    ).drop(*keys)
    children = collected(counted.where(column(_PLACE) <= families.MAX_CHILDREN_EACH), _SLACK * families.MAX_CHILDREN)
    in_order = children[_PLACE].to_numpy().argsort(kind="stable")
    children = {name: array.take(in_order) for name, array in children.items()}
    return Families.of(link, parents, children, children[_SIZE].to_numpy())
