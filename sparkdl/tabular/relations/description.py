"""A database's plan in words."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from sparkdl.data.display import Text
from sparkdl.tabular.relations.fitted import TableRecipe
from sparkdl.tabular.relations.plan import DatabasePlan, LinkPlan, LinkRole, TablePlan

_ROLES = {
    LinkRole.MAIN: "rows are made for this parent",
    LinkRole.CHOSEN: "a parent is chosen to suit the row",
    LinkRole.CATEGORY: "the kept row is learnt as a category",
    LinkRole.INHERITED: "the same as another parent's",
    LinkRole.DEFERRED: "a parent is chosen once both tables exist",
}


def describe(plan: DatabasePlan, recipes: Mapping[str, TableRecipe] | None = None) -> str:
    """A few lines for each table of a `plan`. With the `recipes` of a fitted model, they say what was found too."""
    lines = []
    for table in plan.tables:
        recipe = recipes[table.name] if recipes else None
        key = f"key {', '.join(table.key)}" if table.key else "no key"
        lines.append(f"{table.name}: {table.rows:,} rows; {key}; {treatment(plan, table)}")
        for link in table.links:
            lines.append(
                f"  {', '.join(link.link.columns)} -> {link.link.parent}: {describe_link(table, link, recipe)}"
            )
        lines += [f"  {pattern}" for pattern in (patterns(recipe) if recipe else [])]
    return Text("\n".join(lines))


def treatment(plan: DatabasePlan, table: TablePlan) -> str:
    """What becomes of a `table` of a `plan`, and whose privacy counts in it."""
    if table.is_kept:
        return "kept as it is"
    if table.rows < 2 * plan.min_subjects:
        return "too small to learn, so it gets placeholders"
    if table.subject_path:
        return f"its subjects are those of {plan.subject_table(table.name).name}"
    return "each row is a subject" if table.has_people else "its subjects are found in its own columns"


def describe_link(table: TablePlan, link: LinkPlan, recipe: TableRecipe | None = None) -> str:
    """How the rows of a `table` get their parents by a `link`, with what its `recipe` adds."""
    is_history = link.role is LinkRole.MAIN and table.order
    parts = [f"each parent's history, in order of {', '.join(table.order)}" if is_history else _ROLES[link.role]]
    if link.is_one_to_one and link.null_rows < table.rows:
        parts.append("one to one")
    if traits := [trait.name for trait in recipe.traits_of(link.number)] if recipe else []:
        parts.append(f"by its {', '.join(traits)}")
    parts += [f"{own} is the parent's {name}" for own, name in link.copied]
    for own, pairs in itertools.groupby(link.not_before, lambda pair: pair[0]):
        parts.append(f"{own} is never before the parent's {' or '.join(name for _, name in pairs)}")
    if link.null_rows:
        parts.append(f"null in {link.null_rows:,} rows")
    if link.orphans:
        parts.append(f"{link.orphans:,} orphans")
    return "; ".join(parts)


def patterns(recipe: TableRecipe) -> list[str]:
    """What was found in the histories of the table that has this `recipe`. It quotes no value."""
    history = recipe.history
    if history is None:
        return []
    lines = [str(total) for total in history.totals]
    if history.recurring_kinds:
        lines.append(f"{len(history.recurring_kinds)} of the values of {history.kind_column} recur on a schedule")
    if history.distinct:
        lines.append(f"a parent's rows with the same {history.time} differ in {' or '.join(history.distinct)}")
    return lines
