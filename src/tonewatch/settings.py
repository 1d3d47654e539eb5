"""Settings: flags over environment variables over `tonewatch.toml` over a store's definition."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from tonewatch.core import defaults
from tonewatch.core.defaults import Noise, Precision, Preset, TextField, ToneScale, Variant
from tonewatch.core.errors import InputError
from tonewatch.model.adjust.mix import BasePeriod
from tonewatch.model.method import Method
from tonewatch.model.priors import Priors
from tonewatch.scoring.hub import canonical_name
from tonewatch.scoring.languages import ENGLISH
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.questions import MULTILINGUAL_MODEL, PAPER_TOPICS, topic_descriptions
from tonewatch.scoring.scorer import Runtime

SETTINGS_FILE = "tonewatch.toml"
# The settings that a store keeps, since they define its index. The others describe the machine or the user.
SCORER_SETTINGS = frozenset({"preset", "tone_model", "topic_model", "story_model", "tone_scale", "check_model"})
DEFINITION = SCORER_SETTINGS | {
    "topics",
    "text",
    "language",
    "groups",
    "base_period",
    *(f.name for f in fields(Method)),
}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TONEWATCH_", env_ignore_empty=True, extra="forbid", frozen=True)

    db: str = defaults.DB
    device: str = defaults.DEVICE
    precision: Precision = defaults.PRECISION
    check_model: bool = True
    exact: bool = False
    ray: str | None = None

    timeout: PositiveFloat = defaults.FEED_TIMEOUT
    per_host: PositiveInt = defaults.REQUESTS_PER_HOST
    user_agent: Annotated[str, Field(pattern="^[ -~]{1,500}$")] | None = None
    webhook: SecretStr | None = None
    telegram_api_id: int | None = None
    telegram_api_hash: SecretStr | None = None

    preset: Preset = "default"
    tone_model: str | None = None
    topic_model: str | None = None
    story_model: str | None = None
    tone_scale: ToneScale | None = None
    text: TextField = defaults.TEXT
    language: Annotated[str, Field(pattern="^[a-z]{2,3}$")] | None = None
    topics: dict[str, str] = PAPER_TOPICS

    window: str | None = None
    timezone: str = defaults.TIMEZONE
    week_start: str = defaults.WEEK_START
    threshold: float = defaults.THRESHOLD
    variant: Variant = defaults.VARIANT
    seed: int = defaults.SEED
    draws: int = defaults.DRAWS
    priors: Priors | None = None
    noise: Noise = defaults.NOISE
    fixed_mix: bool = True
    merge_copies: bool = True
    base_period: BasePeriod | None = None
    reach: dict[str, float] | None = None
    groups: dict[str, list[str]] = {}

    _stored: Mapping[str, Any] = PrivateAttr(default_factory=dict)  # as they were when these were loaded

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
        self.method.calendar.period(*self.base_period or (None, None))
        return self

    @property
    def telegram_account(self) -> tuple[int | None, str | None]:
        return self.telegram_api_id, self.telegram_api_hash.get_secret_value() if self.telegram_api_hash else None

    @property
    def asked_topics(self) -> dict[str, str]:
        """Only on request beside the word list, which needs no download, or the multilingual model, whose are poor."""
        tone = scorer_named(self.tone_model or "")
        is_word_list = tone.reads_text and not tone.is_model
        is_tone_only = is_word_list or self.tone_model == MULTILINGUAL_MODEL
        if is_tone_only and not self.topic_model and "topics" not in self.model_fields_set:
            return {}
        return self.topics

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.device, self.precision, self.check_model)

    @property
    def definition(self) -> dict[str, Any]:
        """As JSON, the settings that define the index and are not left to their defaults."""
        return self.model_dump(mode="json", include=set(DEFINITION & self.model_fields_set))

    @property
    def changed(self) -> set[str]:
        """The names in which the definition differs from the stored one that it was loaded over."""
        definition = self.definition
        return {name for name in DEFINITION if definition.get(name, ...) != self._stored.get(name, ...)}

    @property
    def method(self) -> Method:
        return Method(**{field.name: getattr(self, field.name) for field in fields(Method)})


def load_settings(flags: Mapping[str, Any], stored: Mapping[str, Any] | None = None) -> Settings:
    try:
        chosen = Settings(**flags)
        if not stored:
            return chosen
        given = {name: getattr(chosen, name) for name in chosen.model_fields_set}
        merged = Settings(**(_still_wanted(stored, given) | given))
        merged._stored = stored
        return merged
    except ValidationError as error:
        raise _explained(error) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{SETTINGS_FILE} is not valid TOML in UTF-8: {error}") from None
    except SettingsError as error:
        raise InputError(f"A TONEWATCH_ variable is not valid JSON: {error}") from None


def overriding(name: str, flags: Mapping[str, Any]) -> str | None:
    """What gives this setting, so that the store's own value would not count."""
    if name in flags:
        return "a flag"
    if os.environ.get(variable := f"TONEWATCH_{name.upper()}"):
        return variable
    return SETTINGS_FILE if name in load_settings(flags).model_fields_set else None


def _explained(error: ValidationError) -> InputError:
    problem = error.errors()[0]
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return cause
    name = ".".join(map(str, problem["loc"]))
    in_file = problem["loc"] and problem["loc"][0] in TomlConfigSettingsSource(Settings, SETTINGS_FILE)()
    where = f" in {SETTINGS_FILE}" if in_file else ""
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return InputError(f"Unknown setting {name!r}{where}. The settings are {', '.join(Settings.model_fields)}.")
    return InputError(f"Setting {name!r}{where}: {problem['msg'].removeprefix('Value error, ')}")


def _still_wanted(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A store's definition, less what the given settings mean to replace."""
    imported = {name for name in ("tone_model", "topic_model") if not scorer_named(stored.get(name) or "").reads_text}
    replaced = set()
    if "preset" in given and given["preset"] != stored.get("preset", "default"):
        replaced |= {"tone_model", "topic_model", "threshold", "priors"} - imported
    if given.get("language") == ENGLISH != stored.get("language") and stored.get("tone_model") == MULTILINGUAL_MODEL:
        replaced.add("tone_model")
    if "topics" in given:
        replaced |= {"topic_model"} & imported
    return {name: value for name, value in stored.items() if name not in replaced}
