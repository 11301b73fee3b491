"""What `explain` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from butfor.core.attribution import presentation, result_json
from butfor.core.attribution.findings import Findings


@dataclass(frozen=True, eq=False, repr=False)
class Result(Findings):
    """An explanation. It prints as sentences, shows in Jupyter, and can be saved as JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain JSON types."""
        return result_json.to_dict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Result":
        return cls(**result_json.fields_from_dict(saved))

    def to_frame(self) -> Any:
        """A pandas frame with a row for each player."""
        return presentation.frame(self)

    def to_shap(self, method: str = "shapley") -> Any:
        """A `shap.Explanation`, for that library's plots."""
        self._scores(method)
        return presentation.shap_explanation(self, method)

    def __str__(self) -> str:
        return presentation.sentences(self)

    def __repr__(self) -> str:
        return f"<Result: {presentation.decision(self)} {presentation.basis(self)}>"

    def _repr_html_(self) -> str:
        return presentation.html(self)
