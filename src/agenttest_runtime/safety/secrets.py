"""`{{secret.NAME}}`: where secrets come from, where they may go, and keeping them out of everything else."""

import json
import os
from typing import Any
from urllib.parse import quote, quote_plus

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, NotAllowedError
from agenttest_runtime.safety.addresses import host_listed
from agenttest_runtime.templates import names_in

PREFIX = "AGENTTEST_SECRET_"
SHORTEST_MASKED = 4  # masking anything shorter would garble ordinary text


class Secrets:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._masks: dict[str, str] = {}
        self._from_keyring: dict[str, str] = {}
        for variable, value in os.environ.items():
            if variable.startswith(PREFIX):
                self.hide(value, variable.removeprefix(PREFIX))

    def values_for(self, template: Any) -> dict[str, str]:
        """The secrets that a template names, keyed as it names them. Call `permit` before sending them anywhere."""
        return {
            name: self._read(name.removeprefix("secret.")) for name in names_in(template) if name.startswith("secret.")
        }

    def permit(self, name: str, host: str) -> None:
        name = name.removeprefix("secret.")
        if not host_listed(host, self._workspace.config.secrets.get(name, ())):
            raise NotAllowedError(
                f'The secret {name} may not go to {host}. Add {name} = ["{host}"] under [secrets] in agenttest.toml.'
            )

    def hide(self, value: str, name: str) -> None:
        """Mask a value from now on, however it is escaped."""
        value = value.strip()
        if len(value) >= SHORTEST_MASKED and value not in self._masks:
            escaped = json.dumps(value)[1:-1]
            forms = {
                value,
                quote(value),
                quote(value, safe=""),
                quote_plus(value),
                escaped,
                escaped.replace("/", "\\/"),
            }
            masks = self._masks | dict.fromkeys(forms, f"[secret {name}]")
            self._masks = dict(sorted(masks.items(), key=lambda mask: -len(mask[0])))

    def mask(self, text: str) -> str:
        for value, mask in self._masks.items():
            text = text.replace(value, mask)
        return text

    def mask_json(self, data: Any) -> Any:
        """Mask every string of a JSON value."""
        if not self._masks:
            return data
        if isinstance(data, dict):
            return {self.mask(key): self.mask_json(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.mask_json(value) for value in data]
        return self.mask(data) if isinstance(data, str) else data

    def _read(self, name: str) -> str:
        value = os.environ.get(PREFIX + name) or self._from_keyring.get(name)
        if not value:
            import keyring
            from keyring.errors import KeyringError

            try:
                value = keyring.get_password("agenttest", name)
            except KeyringError:
                value = None
            if not value:
                raise DefinitionError(
                    f"The secret {name} is not set. Set {PREFIX}{name}, or run `keyring set agenttest {name}`."
                )
            self._from_keyring[name] = value
        self.hide(value, name)
        return value
