"""The `assistant` section of trueup.yml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from trueup.core.connection_settings import SecretName
from trueup.core.settings import Seconds, Section, Settings, Url, Word

Role = Literal["conversation", "repository", "titles"]


class ModelSettings(Settings):
    provider: Literal["anthropic", "gemini", "openai", "openai_compatible"]
    """Whose API it speaks."""
    model: Word
    """The model's name."""
    url: Url | None = None
    """In place of the provider's own."""
    api_key_env: SecretName | None = None
    """The variable with the key, by default the provider's usual one."""
    max_tokens: int = Field(4096, strict=True, ge=16, le=200_000)
    """For one reply."""
    timeout: Seconds = 120
    """Seconds of silence allowed."""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if self.provider == "openai_compatible" and not self.url:
            raise ValueError("a compatible server needs its `url`, such as http://HOST:8080/v1.")
        return self

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.model}"


class Budget(Settings):
    """For one question, or one repair."""

    steps: int = Field(20, strict=True, ge=1, le=500)
    """Requests to the model."""
    tokens: int = Field(400_000, strict=True, ge=100)
    """Tokens sent and received in all."""
    seconds: Seconds = 600
    """Time in all."""


class AssistantSettings(Settings):
    conversation: ModelSettings | None = None
    repository: ModelSettings | None = None
    titles: ModelSettings | None = None
    rows: bool = Field(False, strict=True)
    """Whether a model may see a query's result."""
    chat_budget: Budget = Budget()
    repair_budget: Budget = Budget(steps=40, tokens=1_000_000, seconds=1200)


ASSISTANT = Section[AssistantSettings]("assistant", AssistantSettings())
