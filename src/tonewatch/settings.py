"""Settings: flags over environment variables over `tonewatch.toml` over what a store remembers."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from tonewatch.core.errors import InputError
from tonewatch.model.method import DEFAULT_DRAWS, THRESHOLD, Method, Noise
from tonewatch.model.priors import Preset, Priors, Variant
from tonewatch.scoring.hub import canonical_name
from tonewatch.scoring.questions import PAPER_TOPICS, Part, is_ready_made, is_word_list, topic_descriptions

SETTINGS_FILE = "tonewatch.toml"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TONEWATCH_", env_ignore_empty=True, extra="forbid", frozen=True)

    db: str = "tonewatch.db"
    device: str = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    check_model: bool = True
    exact: bool = False
    ray: str | None = None

    timeout: PositiveFloat = 20
    per_host: PositiveInt = 6
    webhook: SecretStr | None = None
    telegram_api_id: int | None = None
    telegram_api_hash: SecretStr | None = None

    preset: Preset = "default"
    tone_model: str | None = None
    topic_model: str | None = None
    story_model: str | None = None
    text: Part = "title"
    language: Annotated[str, Field(pattern="^[a-z]{2,3}$")] | None = None
    topics: dict[str, str] = PAPER_TOPICS

    window: str | None = None
    timezone: str = "UTC"
    week_start: str = "monday"
    threshold: float = THRESHOLD
    variant: Variant = "hierarchical"
    seed: int = 0
    draws: int = DEFAULT_DRAWS
    priors: Priors | None = None
    noise: Noise = "gaussian"
    fixed_mix: bool = True
    merge_copies: bool = True
    reach: dict[str, float] | None = None
    groups: dict[str, list[str]] = {}

    @field_validator("topics", mode="before")
    @classmethod
    def _describe_topics(cls, topics: Any) -> dict[str, str]:
        if not isinstance(topics, str | list | tuple | dict | None):
            raise ValueError("give a table of ids and descriptions, or a list")
        return topic_descriptions(topics)

    @field_validator("priors", mode="before")
    @classmethod
    def _complete_priors(cls, priors: Any) -> Any:
        """A file need only name what it changes."""
        if not isinstance(priors, dict):
            return priors
        paper = asdict(Priors())
        return {
            name: paper.get(name, {}) | prior if isinstance(prior, dict) else prior for name, prior in priors.items()
        }

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # Merged here, one level deep: the library's deep merge would add a flag's topics to the file's.
        merged = TomlConfigSettingsSource(settings_cls, SETTINGS_FILE)() | env_settings() | init_settings()
        return (InitSettingsSource(settings_cls, merged),)

    @field_validator("tone_model", "topic_model", "story_model", mode="before")
    @classmethod
    def _resolve_folder(cls, name: Any) -> Any:
        return canonical_name(str(name)) if isinstance(name, str | Path) else name

    @field_validator("webhook")
    @classmethod
    def _check_webhook(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url.get_secret_value(), re.IGNORECASE):
            raise ValueError("give an http or https address, without a user name")
        return url

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        """A bad window or seed is refused now, not after the scoring."""
        self.method.calendar  # noqa: B018
        return self

    @property
    def telegram_account(self) -> tuple[int | None, str | None]:
        return self.telegram_api_id, self.telegram_api_hash.get_secret_value() if self.telegram_api_hash else None

    @property
    def asked_topics(self) -> dict[str, str]:
        """The word list stands for a pipeline without downloads, so it has topics only if they are asked for."""
        asked = self.topic_model or "topics" in self.model_fields_set or not is_word_list(self.tone_model or "")
        return self.topics if asked else {}

    @property
    def method(self) -> Method:
        return Method(**{field.name: getattr(self, field.name) for field in fields(Method)})


def load_settings(flags: Mapping[str, Any], remembered: Mapping[str, Any] | None = None) -> Settings:
    try:
        chosen = Settings(**flags)
        return Settings(**{**(remembered or {}), **{name: getattr(chosen, name) for name in chosen.model_fields_set}})
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise cause from None
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            raise InputError(
                f"Unknown setting {name!r}. The settings are {', '.join(Settings.model_fields)}."
            ) from None
        raise InputError(f"Setting {name!r}: {problem['msg'].removeprefix('Value error, ')}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{SETTINGS_FILE} is not valid TOML in UTF-8: {error}") from None
    except SettingsError as error:
        raise InputError(f"A TONEWATCH_ variable is not valid JSON: {error}") from None


def worth_remembering(settings: Settings, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that define the index, as JSON. Those that describe the machine or the user are not kept."""
    kept = {
        "tone_model",
        "topic_model",
        "story_model",
        "topics",
        "check_model",
        "groups",
        "text",
        "language",
        *(field.name for field in fields(Method)),
    }
    return settings.model_dump(mode="json", include=kept & set(flags))


def recalled(stored: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """What a store remembers, less what the new flags mean to replace."""
    kept = dict(stored)
    if "preset" in flags:
        chosen_by_preset = ("tone_model", "topic_model", "threshold", "priors")
        kept = {
            name: value for name, value in kept.items() if name not in chosen_by_preset or is_ready_made(str(value))
        }
    if "topics" in flags and "topic_model" not in flags and is_ready_made(kept.get("topic_model") or ""):
        del kept["topic_model"]
    return kept
