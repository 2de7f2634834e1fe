"""Porting one source file."""

import ast
import re
import warnings
from collections import Counter
from typing import Any, NamedTuple

import libcst as cst

from ms2torch.commands.port.assignments import GONE
from ms2torch.commands.port.definitions import Definition
from ms2torch.commands.port.helpers.support import Support
from ms2torch.commands.port.outline import Project, Scope, outline
from ms2torch.commands.port.proof.observing import Seen
from ms2torch.commands.port.specializing import Specializer
from ms2torch.commands.port.spelling import Speller, names_used
from ms2torch.commands.port.steps import with_backward
from ms2torch.commands.port.translating import IMPORTS, Translator, without_gone
from ms2torch.commands.port.walking import chain, code
from ms2torch.compat.numpy_aliases import BUILTINS, RENAMED

#: A file with none of these has nothing to translate.
_SIGNS = re.compile(
    rb"mindspore|construct|asnumpy|set_data|set_train|_params\(|cells_and_names|get_parameters"
    rb"|\b(np|numpy)\.(%b)\b" % "|".join([*BUILTINS, *RENAMED]).encode()
)


class Source(NamedTuple):
    data: bytes
    scope: Scope


class Ported(NamedTuple):
    data: bytes
    needs: list[Definition]
    notes: Counter[str]


def _parse(data: bytes | str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(data)


def read(data: bytes) -> Source:
    return Source(data, outline(_parse(data)))


def port(
    source: Source,
    project: Project,
    specializer: Specializer,
    support: Support,
    home: str,
    seen: Seen,
) -> Ported:
    has_tensors = any(facts and facts.kind == "tensor" for own in seen.values() for facts in own)
    has_tensors |= any(map(project.is_given_tensors, source.scope.all()))
    if not (_SIGNS.search(source.data) or has_tensors):
        return Ported(source.data, [], Counter())
    module, scope = cst.parse_module(source.data), source.scope
    if b"value_and_grad" in source.data:
        module = with_backward(module, scope.node)
    spell = Speller(scope, support, home)
    translator = Translator(scope, project, specializer, spell, seen)
    module = module.visit(translator)
    used = names_used(_parse(module.bytes))
    lines, needs = spell.needs(used)
    spent = names_used(scope.node) - used
    body = [_without(spent, statement) for statement in module.body]
    kept, comments = without_gone(_with_imports(body, lines))
    module = module.with_changes(body=kept, footer=[*comments, *module.footer])
    data = module.bytes.replace(GONE.encode(), b"pass")
    _parse(data)
    is_marked = source.data.startswith(b"\xef\xbb\xbf") and not data.startswith(b"\xef\xbb\xbf")
    return Ported(b"\xef\xbb\xbf" * is_marked + data, needs, translator.notes)


def _gone(statement: Any) -> Any:
    return statement.with_changes(body=[cst.Expr(cst.Name(GONE))])


def _without(spent: set[str], statement: Any) -> Any:
    """An import of one name that only translated code used."""
    first = statement.body[0] if isinstance(statement, cst.SimpleStatementLine) else None
    if isinstance(first, cst.Import) and len(first.names) == len(statement.body) == 1:
        alias = first.names[0]
        if chain(alias.asname.name if alias.asname else alias.name) in spent:
            return _gone(statement)
    return statement


def _with_imports(body: list[Any], lines: list[str]) -> list[Any]:
    added = [cst.parse_statement(line) for line in lines]
    simple = [code(s.body[0]) if isinstance(s, cst.SimpleStatementLine) else "?" for s in body]
    if IMPORTS in simple:
        place = simple.index(IMPORTS)
        return [*body[:place], _gone(body[place]), *added, *body[place + 1 :]]
    is_preamble = [bool(re.match(r"r?['\"]|from __future__", text)) for text in simple]
    place = [*is_preamble, False].index(False)
    return [*body[:place], *added, *body[place:]]
