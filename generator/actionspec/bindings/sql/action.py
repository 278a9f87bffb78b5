"""One call of an action with `sql`: its arguments, its transaction, and its result."""

import base64
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import anyio

from ... import jsontext
from ...contract import placeholders
from ...contract.databases import COUNT, CURSOR, DEFAULT_TIMEOUT, NEXT, NO_ROW, ROWS
from ...contract.placeholders import Values
from ...contract.queries import Parameter
from ...contract.results import Results
from ...errors import (
    ActionError,
    Effect,
    Forbidden,
    InvalidInput,
    Refusal,
    ResultTooLarge,
    Timeout,
)
from ...models import MISSING
from ...schema.explain import Reporter
from ...schema.node import SchemaNode
from ...schema.rewrite import trimmed
from ..protocol import BindingCall, BindingServer, BoundAction, values_of
from .database import Database
from .driver import (
    BadArgument,
    ConstraintViolation,
    Conversion,
    DatabaseError,
    Result,
    RolledBack,
    SchemaChanged,
    Transaction,
)
from .paging import key_arguments
from .plan import Plan
from .rows import FieldType, Inexact, ResultMisfit, exact_float, in_utc, rows_of
from .verify import problems_of

_NUMBER = re.compile(r"\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*", re.ASCII)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class _Arguments(NamedTuple):
    """All that a call sends, which is known before it takes a connection."""

    statements: list[list[Any]]
    parameters: dict[str, str]
    page_size: int = 0
    key: list[Any] | None = None
    """Where the page starts, from the cursor."""


class SqlAction(BoundAction):
    """The statements of one action."""

    gives_valid_json = True

    def __init__(self, server: BindingServer, name: str, database: Database) -> None:
        self._server, self._name, self._database = server, name, database
        self._action = server.contract.actions[name]
        self._plan = Plan(self._action, database.engine)
        self._sql = self._plan.sql
        self._is_verified = False
        self._checked: WeakKeyDictionary[BindingCall, _Arguments] = WeakKeyDictionary()
        self.destination = server.contract.databases[database.name]
        self.own_timeout = self._seconds = self._action.timeout or DEFAULT_TIMEOUT

    async def verify(self) -> list[str]:
        problems = await problems_of(self._plan, self._database)
        self._is_verified = not problems
        return problems

    def check(self, call: BindingCall) -> None:
        self._checked[call] = self._arguments(call)

    async def run(self, call: BindingCall) -> Any:
        if not self._action.read_only:
            call.effect = Effect.NONE
        arguments = self._checked[call]
        try:
            with anyio.move_on_after(self._seconds):
                with suppress(SchemaChanged):
                    return await self._in_transaction(call, arguments)
                return await self._in_transaction(call, arguments)
        except ResultMisfit as misfit:
            reason = f"gave a result that this action cannot use: {misfit}"
            error = DatabaseError(str(misfit), reason)
        except DatabaseError as raised:
            error = raised
        else:
            raise Timeout(call.effect.explain(Timeout.message))
        if isinstance(error, ConstraintViolation):
            self._raise_declared(call, error.name, error.kind)
        raise self._database.failure(error, self._name, call.effect)

    async def _in_transaction(self, call: BindingCall, arguments: _Arguments) -> Any:
        read_only = self._action.read_only
        async with self._database.share(call.owner.name):
            # A database that was down at the start has not seen these statements yet.
            if not self._is_verified and (problems := await self.verify()):
                raise DatabaseError("; ".join(problems), "does not fit this action")
            transaction = await self._database.begin(
                arguments.parameters, read_only=read_only, seconds=self._seconds
            )
            try:
                for index in range(len(self._plan.queries)):
                    result, key = await self._statement(call, transaction, index, arguments)
                success = self._success(call, result, key)
                if not read_only:
                    call.check_result(success)
                    await _commit(call, transaction)
                return success
            finally:
                await transaction.close()

    async def _statement(
        self, call: BindingCall, transaction: Transaction, index: int, arguments: _Arguments
    ) -> tuple[Result, list[Any] | None]:
        """What one statement gave, and the key at which the next page starts."""
        query, values, max_rows = (
            self._plan.queries[index],
            arguments.statements[index],
            self._sql.max_rows,
        )
        pager = self._plan.pager if query is self._plan.queries[-1] else None
        for position, conversion in self._plan.conversions.get(query.text, {}).items():
            name = query.parameters[position].name
            if problem := self._changed_by(conversion, name, values[position]):
                raise self._bad_value(name, problem)
        try:
            if pager is None:
                result, key = await transaction.run(query.text, values, max_rows + 1), None
            else:
                size, start = arguments.page_size, arguments.key
                values = [*values, size + 1, *(start or ())]
                text = pager.first if start is None else pager.later
                result, key = pager.split(await transaction.run(text, values, None), size)
        except BadArgument as bad:
            names = [parameter.name for parameter in query.parameters]
            name = names[bad.index] if bad.index < len(names) else CURSOR
            raise self._bad_value(name, bad.problem) from None
        if max(result.count or 0, result.changed) > max_rows:
            raise ResultTooLarge.of_rows(max_rows, call.effect)
        if result.count == 0 and not self._sql.statements[index].optional:
            raise self._no_row(call)
        return result, key

    def _changed_by(self, conversion: Conversion, name: str, value: Any) -> str | None:
        """What is wrong, if SQLite would not store or compare this argument as it is."""
        too_long = "has more digits than the database keeps"
        if conversion == "text":
            return too_long if type(value) is float and float(f"{value:.15g}") != value else None
        if type(value) is int:
            is_rounded = conversion == "real" and abs(value) < 2**63 and float(value) != value
            return too_long if is_rounded else None
        if type(value) is not str or not _NUMBER.fullmatch(value):
            return None
        field = self._plan.input.field(name) if name in self._plan.input.node.fields else None
        is_integer = _INTEGER.fullmatch(value) and -(2**63) <= int(value) < 2**63
        is_decimal = field is not None and field.kinds - {"null"} == {"decimal"}
        is_stored = conversion in ("numeric", "real")
        # A claim of digits, such as a tenant's id, stands for an integer, as on PostgreSQL.
        if is_decimal or (is_integer and field is None and is_stored):
            try:
                if not (is_integer and conversion in ("numeric", "compared")):
                    exact_float(Decimal(value))
            except Inexact:
                return too_long
        elif is_stored:
            return "is text that would be stored as a number, since its column is not TEXT"
        elif conversion == "compared" and name.startswith("caller.") and not is_integer:
            # Two tenants such as "7" and "007" must not become one.
            return "is text that would be compared as a number, since its column is not TEXT"
        return None

    def _arguments(self, call: BindingCall) -> _Arguments:
        values = values_of(self._server, self._action, call)
        statements = [
            [self._argument(parameter, values) for parameter in query.parameters]
            for query in self._plan.queries
        ]
        parameters = self._database.parameters(values)
        if (page := self._sql.page) is None:
            return _Arguments(statements, parameters)
        size = placeholders.fill(page.size, values)
        if type(size) is not int or not 1 <= size <= self._sql.max_rows:
            name = next(placeholders.names(page.size))
            raise self._bad_value(name, f"must be from 1 to {self._sql.max_rows}")
        return _Arguments(statements, parameters, size, self._key(call))

    def _argument(self, parameter: Parameter, values: Values) -> Any:
        value = values(parameter.name)
        if parameter.use == "given":
            return value is not MISSING
        if value is MISSING or value is None:
            return None
        if parameter.use == "nullness":
            return True
        if type(value) is str and (field := self._plan.input.field(parameter.name)):
            if "byte" in field.kinds:
                try:
                    return base64.b64decode(value, validate=True)
                except ValueError:
                    raise self._bad_value(parameter.name, "must be bytes in base64") from None
            if field.kinds - {"null"} == {"decimal"}:
                return field.at_scale(value)
            if field.kinds - {"null"} == {"date-time"} and self._database.engine == "sqlite":
                try:
                    return in_utc(value)
                except (ValueError, OverflowError):
                    raise self._bad_value(parameter.name, "is out of range") from None
        return value

    def _bad_value(self, name: str, problem: str) -> Exception:
        if name in self._plan.input.node.fields:
            return InvalidInput([{"path": [name], "message": problem}])
        if name.startswith("caller."):
            return Forbidden(f"This action cannot use the caller's `{name[7:]}`: it {problem}.")
        return DatabaseError(f"`{name}` {problem}")

    def _success(self, call: BindingCall, result: Result, key: list[Any] | None) -> Any:
        if self._sql.result is None:
            return None
        fields: dict[str | None, Any] = {}
        for name, (part, kind) in self._plan.parts.items():
            if part == COUNT:
                fields[name] = result.count or 0
            elif part == ROWS:
                fields[name] = rows_of(result, kind.items)
            elif part != NEXT:
                fields[name] = self._only_row(call, name, result, kind)
            elif key is not None:
                fields[name] = self._server.seal(CURSOR).seal([self._cursor_scope(call), key])
        given = {name: value for name, value in fields.items() if value is not MISSING}
        success, schema = given.get(None, given), self._plan.output.node
        if not schema.accepts(success):
            issue = Reporter(schema).issues(success)[0][0]
            place = jsontext.dumps(issue["path"]) if issue["path"] else "it"
            raise ResultMisfit(f"{place} {issue['message']}".rstrip("."))
        return success

    def _only_row(
        self, call: BindingCall, name: str | None, result: Result, kind: FieldType
    ) -> Any:
        if (result.count or 0) > 1:
            raise ResultMisfit("it has several rows where one is needed")
        if rows := rows_of(result, kind):
            return rows[0]
        if name is not None and not self._plan.output.requires(name):
            return MISSING
        if "null" in kind.kinds:
            return None
        raise self._no_row(call)

    def _no_row(self, call: BindingCall) -> ActionError:
        self._raise_declared(call, NO_ROW)
        return Refusal(call.effect.explain("No row matches these arguments."))

    def _raise_declared(self, call: BindingCall, *causes: str | None) -> None:
        """Raise the error that `errors` gives for the first of these causes that it has."""
        for tag in (self._sql.errors[cause] for cause in causes if cause in self._sql.errors):
            schema = SchemaNode(self._server.contract.errors[tag].fields)
            # As the generated class, so that `around` can catch it.
            body = {**trimmed(schema, call.filled), "_tag": tag, "message": ""}
            raise Results(self._server.contract, self._server.errors).error(body)

    def _cursor_scope(self, call: BindingCall) -> str:
        """What a cursor is good for. It is sealed in, so that it fits no other query or caller."""
        assert self._sql.page is not None
        arguments = {name: value for name, value in call.filled.items() if name != CURSOR}
        scope = [self._name, self._sql.page.by, jsontext.canonical(arguments), call.owner.identity]
        return self._server.seal(CURSOR).fingerprint(scope)

    def _key(self, call: BindingCall) -> list[Any] | None:
        # Models often send an empty string for an optional one that they mean to leave out.
        if not (cursor := call.filled.get(CURSOR)):
            return None
        match self._server.seal(CURSOR).unseal(cursor):
            case [scope, list(key)] if scope == self._cursor_scope(call):
                return key_arguments(key)
        problem = "must come from this caller's last page with the same arguments, or be left out"
        raise self._bad_value(CURSOR, problem)


async def _commit(call: BindingCall, transaction: Transaction) -> None:
    call.effect = Effect.UNKNOWN
    try:
        await transaction.commit()
    except RolledBack as refused:
        call.effect = Effect.NONE
        raise refused.cause from None
    call.effect = Effect.DONE
