"""An agent's `output_type`. Its answer is described and checked as a tool's argument is."""

import json
import re
from typing import Any

from onceward.agent.tools.parameters import Misfit, decoded, listed
from onceward.agent.tools.signatures import Signature
from onceward.kernel.errors import InvalidInput

_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)


class OutputType:
    def __init__(self, hint: object):
        def answer(output: object) -> None: ...

        answer.__annotations__["output"] = hint
        try:
            self._signature = Signature("answer", answer)
        except (InvalidInput, AttributeError) as error:
            problem = error.detail.partition(": ")[2] if isinstance(error, InvalidInput) else "it is no type"
            raise InvalidInput("invalid-argument", f"{hint!r} cannot be an output_type: {problem}") from None
        self._is_text = hint is str
        whole = self._signature.schema
        schema = whole["properties"]["output"] | {key: whole[key] for key in whole.keys() & {"$defs"}}
        asked = f"Your final answer must be only JSON, which fits this JSON Schema: {json.dumps(schema)}"
        self.instructions = "" if self._is_text else asked

    def read(self, text: str) -> Any:
        """The answer as JSON, with its defaults filled in. Raises `ValueError`, with words for the model."""
        fenced = _FENCED.fullmatch(text.strip())
        try:
            value = text if self._is_text else decoded((fenced[1] if fenced else text).strip() or "?")
            return self._signature.with_defaults({"output": value})["output"]
        except Misfit as misfit:
            raise ValueError(listed([(path[1:], why) for path, why in misfit.problems], "it")) from None
        except ValueError as error:
            raise ValueError(str(error).partition(". Send")[0].rstrip(".")) from None

    def build(self, value: object) -> Any:
        """Raises `ValueError`."""
        return self._signature.parse({"output": value})["output"]
