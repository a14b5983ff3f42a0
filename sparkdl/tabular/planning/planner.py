"""Making a plan: profile the table, assess its privacy, and choose what becomes of each column."""

from __future__ import annotations

import pyarrow as pa

from sparkdl.data import values
from sparkdl.data.profiles import ColumnProfile, ProfileRequest
from sparkdl.errors import ConfigError, DataError
from sparkdl.tabular.encoding.categories import CategoryEncoder
from sparkdl.tabular.encoding.cells import BlankEncoder, ColumnEncoder
from sparkdl.tabular.encoding.nested import NestedEncoder
from sparkdl.tabular.encoding.numbers import NumberEncoder
from sparkdl.tabular.finding.times import written_date
from sparkdl.tabular.parts.layout import Layout
from sparkdl.tabular.planning.keys import SerialKey, looks_like_key
from sparkdl.tabular.planning.parts import plan_parts
from sparkdl.tabular.planning.plan import ColumnPlan
from sparkdl.tabular.planning.request import PlanRequest, Role
from sparkdl.tabular.privacy.assessment import assess
from sparkdl.tabular.privacy.detection import IdentifierKind, suggests_postcode
from sparkdl.tabular.privacy.evidence import ColumnEvidence, TableSource
from sparkdl.tabular.privacy.key_signs import looks_like_codes
from sparkdl.tabular.privacy.pseudonyms import rare_stand_in
from sparkdl.tabular.privacy.replacement import ReplacementPlanner
from sparkdl.tabular.rules import Combination

_FINE_CELLS = 256

_Names = tuple[str, ...]  # one column or, in format 1, those of a Combination


def make_plan(source: TableSource, request: PlanRequest) -> ColumnPlan:
    """Decide what becomes of each column of a table.

    Args:
        source: The table. Its dropped columns are still there, since they may say whose the rows are.
        request: The user's settings, which have been checked.

    Raises:
        DataError: If the table has too few rows or subjects.
        ConfigError: If a rule or a condition needs a column that identifies people.
    """
    if source.rows < 2 * request.min_subjects:
        raise DataError(
            f"the table has {source.rows or 'no'} rows. At least {2 * request.min_subjects} are needed, so that no "
            "single row can be recognised"
        )
    return _Planner(source, request).plan()


class _Planner:
    def __init__(self, source: TableSource, request: PlanRequest) -> None:
        self.source, self.request = source, request
        names = [name for name in source.schema.names if name not in request.derived]
        combinations = [rule.columns for rule in request.rules_of(Combination) if request.as_format_1]
        self.combined = {name for rule in request.rules_of(Combination) for name in rule.columns}
        self.profiles = self._profile([*((name,) for name in names), *combinations])
        self.columns = {name: ColumnEvidence(name, self._type(name), self.profiles[name,]) for name in names}
        self.policy, self.dependencies = assess(source, self.columns, request.privacy)

        not_alone = {*request.with_role(Role.DROP), *(name for names in combinations for name in names)}
        self.kept: list[_Names] = [*((name,) for name in names if name not in not_alone), *combinations]
        self.kept.sort(key=lambda names: source.schema.get_field_index(names[0]))

    def plan(self) -> ColumnPlan:
        self._refuse_to_learn_identifiers()
        self.profiles |= self._profile_by_subject()

        encoders: list[ColumnEncoder] = []
        serial_keys: list[SerialKey] = []
        kinds: dict[str, IdentifierKind] = {}
        for names in self.kept:
            column = self.columns[names[0]]
            if column.name in self.request.context:
                if not self.policy.identifier(column.name):  # Not even as context may people's values be stored.
                    encoders.append(self._encoder(names))
            elif serial_key := self._serial_key(column):
                serial_keys.append(serial_key)
            elif kind := self._made_up_kind(column):
                kinds[column.name] = kind
            else:
                encoders.append(self._encoder(names))
        layout = Layout()
        if encoders and not self.request.as_format_1:
            by_name = {encoder.names[0]: encoder for encoder in encoders}
            layout, by_name = plan_parts(self.source, self.request, self.policy, by_name)
            encoders = list(by_name.values())
        context = {part for name in self.request.context for part in layout.parts_of(name)}
        encoders.sort(key=lambda encoder: (encoder.names[0] not in context, *self._generation_order(encoder)))
        context_parts = sum(encoder.names[0] in context for encoder in encoders)
        if context_parts == len(encoders):  # A network needs something to learn.
            encoders.append(BlankEncoder(self._blank_column()))

        replacement = ReplacementPlanner(self.source, self.columns, self.policy, self.dependencies)
        profiles = {name: self.profiles[name,] for name in kinds}
        return ColumnPlan(
            encoders=tuple(encoders),
            conditions=sum(map(self._is_condition, encoders)),
            serial_keys=tuple(serial_keys),
            made_up=replacement.plan(kinds, profiles, unique=frozenset(self.request.with_role(Role.KEY))),
            rules=tuple(self.request.rules),
            policy=self.policy,
            layout=layout,
            context=tuple(self.request.context),
            context_parts=context_parts,
            time_zone=self.request.time_zone,
        )

    def _blank_column(self) -> _Names:
        generated = [names for names in self.kept if names[0] not in self.request.context]
        if not generated:
            raise ConfigError("every column is in contextCols, which leaves nothing to generate")
        return generated[0]

    def _type(self, name: str) -> pa.DataType:
        return self.source.schema.field(name).type

    def _is_quantity(self, names: _Names) -> bool:
        is_category = len(names) > 1 or self.request.roles.get(names[0]) == Role.CATEGORY
        is_category |= names[0] in self.combined and not self.request.as_format_1
        return not is_category and values.is_quantity(self._type(names[0]))

    def _profile_request(self, names: _Names, subject_position: int | None = None) -> ProfileRequest:
        positions = tuple(map(self.source.schema.get_field_index, names))
        quantity_type = self._type(names[0]) if self._is_quantity(names) else None
        return ProfileRequest(positions, quantity_type, subject_position, as_format_1=self.request.as_format_1)

    def _profile(self, parts: list[_Names]) -> dict[_Names, ColumnProfile]:
        requests = [self._profile_request(names) for names in parts]
        return dict(zip(parts, self.source.profile(requests, self.request.min_subjects)))

    def _profile_by_subject(self) -> dict[_Names, ColumnProfile]:
        """Profile again, counting people, each column in which they may have several rows."""
        requests = {}
        for names in self.kept:
            position = self.policy.subject_position(names, self.source.schema.names)
            if position is not None:
                requests[names] = self._profile_request(names, position)
        if not requests:
            return {}
        profiles = self.source.profile(list(requests.values()), self.request.min_subjects, self.policy.subjects)
        return dict(zip(requests, profiles))

    def _refuse_to_learn_identifiers(self) -> None:
        if not self.kept:
            raise ConfigError("every column is derived or dropped, which leaves nothing to derive them from")
        for name in self.request.must_be_learnt:
            if identifier := self.policy.identifier(name):
                raise ConfigError(
                    f"column {name!r} is not learnt, because {identifier.reason}, so it cannot be a condition or in a "
                    f"rule. If it is about nobody, say so with columns={{{name!r}: 'public'}}"
                )

    def _is_key(self, column: ColumnEvidence) -> bool:
        role = self.request.roles.get(column.name)
        if role not in (None, Role.PUBLIC):
            return role == Role.KEY
        is_free = column.name not in self.request.must_be_learnt
        return is_free and looks_like_key(column, self.source.rows) and not self._holds_dates(column)

    def _holds_dates(self, column: ColumnEvidence) -> bool:
        return not self.request.as_format_1 and written_date(column.name, column.sample.values) is not None

    def _serial_key(self, column: ColumnEvidence) -> SerialKey | None:
        if column.is_text or not self._is_key(column):
            return None
        key, identifier = SerialKey.above(column), self.policy.identifier(column.name)
        if identifier is None:
            return key
        # Counting from 1 would give people's real numbers again, and a phone number must look like one.
        return key if identifier.kind is IdentifierKind.CODE and key.start > 1 else None

    def _made_up_kind(self, column: ColumnEvidence) -> IdentifierKind | None:
        if identifier := self.policy.identifier(column.name):
            return identifier.kind
        return IdentifierKind.CODE if self._is_key(column) or self._are_rare_codes(column) else None

    def _are_rare_codes(self, column: ColumnEvidence) -> bool:
        """Whether a column holds codes, such as the numbers of orders, most of which would all become one stand-in."""
        is_free = column.name not in self.request.roles and column.name not in self.request.must_be_learnt
        profile = self.profiles[column.name,]
        if not (column.is_text and is_free and profile.vocabulary_rows < profile.rows / 2):
            return False
        return (looks_like_codes(column) or suggests_postcode(column.name)) and not self._holds_dates(column)

    def _encoder(self, names: _Names) -> ColumnEncoder:
        profile, arrow_type = self.profiles[names], self._type(names[0])
        if not self._is_quantity(names):
            return self._category_encoder(names, profile.vocabulary)
        numbers = profile.numbers
        encoder = NumberEncoder.of(names[0], numbers, arrow_type)
        if len(encoder.exact_texts) < len(numbers.frequent) and not numbers.knots:
            return self._category_encoder(names, numbers.frequent)  # Longs above 2^53 can be the same as doubles.
        return encoder

    def _category_encoder(self, names: _Names, levels: list[str]) -> CategoryEncoder:
        profile, min_subjects = self.profiles[names], self.request.min_subjects
        if len(names) == 1 and self.columns[names[0]].is_text:
            return CategoryEncoder(names, tuple(levels), rare_stand_in(levels, profile.max_length))
        was_asked_for = names[0] in self.combined or names[0] in self.request.roles
        if was_asked_for and not levels and profile.rows >= 2 * min_subjects:
            raise DataError(
                f"no value of {' and '.join(names)} is shared by {min_subjects} subjects, so none may be reproduced; "
                "take away its rule or its role"
            )
        return CategoryEncoder(names, tuple(levels))

    def _is_condition(self, encoder: ColumnEncoder) -> bool:
        return any(name in self.request.conditions for name in encoder.names)

    def _generation_order(self, encoder: ColumnEncoder) -> tuple[bool, ...]:
        """Among equals, the table's order stands."""
        # A fine number is easier to put together from coarse ones than to take apart into them.
        is_fine = isinstance(encoder, NumberEncoder | NestedEncoder) and encoder.size > _FINE_CELLS
        # A network reads each value of a large category, but can choose only among their clusters.
        is_clustered = isinstance(encoder, CategoryEncoder) and bool(encoder.clusters)
        return not self._is_condition(encoder), not is_clustered, is_fine
