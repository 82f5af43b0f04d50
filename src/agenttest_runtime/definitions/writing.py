"""Writing files: atomically, and keeping the comments of a YAML file that is rewritten."""

import io
import os
from pathlib import Path
from typing import Any

import yaml

from agenttest_runtime.definitions.base import JSON_SCALAR, as_json
from agenttest_runtime.definitions.reading import read_yaml
from agenttest_runtime.errors import AgentTestError, DefinitionError


def write_atomically(path: Path, content: str | bytes, *, replace: bool = True) -> None:
    """A reader sees the old file or the new one, never a part. Without `replace`, raises `FileExistsError`."""
    scratch = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            scratch.replace(path)
        else:
            os.link(scratch, path)
    except FileExistsError:
        raise
    except OSError as error:
        raise AgentTestError(f"Could not write {path}: {error.strerror}. Nothing was changed.") from None
    finally:
        scratch.unlink(missing_ok=True)


class _Dumper(yaml.SafeDumper):
    """Quotes whatever either YAML or JSON would take for something other than text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        odd_space = any(mark in text for mark in "\x85\u2028\u2029") or ("\xa0" in text and "\n" not in text)
        style = '"' if odd_space or JSON_SCALAR.match(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


def rewritten(old: bytes, data: dict[str, Any], source: str) -> str:
    """`data` as YAML, in the layout and with the comments of the `old` file."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError
    from ruamel.yaml.resolver import VersionedResolver

    class AllText(VersionedResolver):
        @property
        def versioned_resolver(self) -> Any:
            return {}  # resolve nothing, so that every scalar is written back as it was typed

    fresh = to_yaml(data)
    try:
        read_yaml(old, source)
    except DefinitionError:
        comments = [line for line in old.decode(errors="replace").splitlines() if line.lstrip().startswith("#")]
        return "".join(f"{line.strip()}\n" for line in comments) + fresh
    editor = YAML()
    editor.Resolver, editor.preserve_quotes, editor.width = AllText, True, 10_000
    editor.indent(mapping=2, sequence=4, offset=2)
    output = io.StringIO()
    try:
        editor.dump(_merge(editor.load(old), editor.load(fresh)), output)
        if _as_typed(read_yaml(output.getvalue(), source), data):
            return output.getvalue()
    except YAMLError, DefinitionError:
        pass
    if b"#" in old:
        raise DefinitionError(f"{source} cannot be rewritten without losing its comments. Edit it by hand.")
    return fresh


def _as_typed(read: Any, data: Any) -> bool:
    if isinstance(data, dict):
        return isinstance(read, dict) and read.keys() == data.keys() and all(_as_typed(read[k], data[k]) for k in data)
    if isinstance(data, list):
        return isinstance(read, list) and len(read) == len(data) and all(map(_as_typed, read, data, strict=True))
    return bool(as_json(read) == data)


def _merge(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in [key for key in old if key not in new]:
            _remove(old, key)
        for key, value in new.items():
            _set(old, key, _merge(old[key], value) if key in old else value)
        return old
    if isinstance(old, list) and isinstance(new, list):
        from difflib import SequenceMatcher

        edits = SequenceMatcher(None, list(map(str, old)), list(map(str, new)), autojunk=False).get_opcodes()
        for _, old_from, old_to, new_from, new_to in reversed(edits):
            shared = min(old_to - old_from, new_to - new_from)
            for index in reversed(range(old_from + shared, old_to)):
                _remove(old, index)
            for offset in range(new_to - new_from):
                value = new[new_from + offset]
                if offset < shared:
                    _set(old, old_from + offset, _merge(old[old_from + offset], value))
                else:
                    old.insert(old_from + offset, value)
        return old
    if old == new and isinstance(old, str) and (not JSON_SCALAR.match(old) or (type(old) is str) == (type(new) is str)):
        return old
    return new


def _set(container: Any, key: Any, value: Any) -> None:
    container[key] = None  # or ruamel would give the new value the old one's quotes
    container[key] = value


def _remove(container: Any, key: Any) -> None:
    """Delete an entry. ruamel files the comment lines that follow an entry under it, so hand them to the one before."""
    keys = list(container) if isinstance(container, dict) else list(range(len(container)))
    holder, slot = _last_comment(container, key)
    token = holder[slot]
    if token is not None and "#" in (following := token.value.partition("\n")[2]):
        if position := keys.index(key):
            holder, slot = _last_comment(container, keys[position - 1])
            if holder[slot] is None:
                token.value, holder[slot] = "\n" + following, token
            else:
                holder[slot].value += following
        else:
            token.value = following.lstrip()
            container.ca.comment = container.ca.comment or [None, []]
            container.ca.comment[1] = [*(container.ca.comment[1] or []), token]
    del container[key]


def _last_comment(container: Any, key: Any) -> tuple[list[Any], int]:
    """Where the comment after an entry's last line is kept."""
    value = container[key]
    if isinstance(value, dict | list) and value and not value.fa.flow_style():  # type: ignore[union-attr]
        return _last_comment(value, list(value)[-1] if isinstance(value, dict) else len(value) - 1)
    return container.ca.items.setdefault(key, [None] * 4), 2 if isinstance(container, dict) else 0
