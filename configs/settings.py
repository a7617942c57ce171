"""The shape of the settings. `defaults.yaml` gives each one's meaning and default."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import parse_qs, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from configs.limits import MAX_PAUSE_SECONDS
from configs.logs import LogFormat
from rhapsode_schema.fields import Credits
from rhapsode_schema.options import DeviceType


def _url_with_scheme(*schemes: str, example: str) -> AfterValidator:
    def check(url: str) -> str:
        with suppress(ValueError):  # Its message would quote the URL, and so perhaps a password.
            parts = urlsplit(url)
            if parts.scheme in schemes and "://" in url and parts.port != 0:
                return url
        raise ValueError(f"must be a URL such as {example}, with any password percent-encoded")

    return AfterValidator(check)


def _repository_or_folder(name: str) -> str:
    folder = Path(name).expanduser()
    if folder.is_absolute() or folder.is_dir():
        return str(folder.absolute())
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise ValueError("must be a folder, or a repository such as openai/whisper-base")
    return name


def _existing_folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"{path} is not a folder. Name one that exists")
    return path


def _strong_key(key: str) -> str:
    if not re.fullmatch(r"[!-~]{24,200}", key):
        raise ValueError("must be 24 to 200 letters and digits, as from `openssl rand -hex 32`")
    return key


def _as_origin(url: str) -> str:
    """Return it as a browser writes it in its Origin header."""
    origin = url.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?", origin):
        raise ValueError("write a whole origin with no path or *, as in https://app.example.com")
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin)


def _known_tls_mode(url: str) -> str:
    for mode in parse_qs(urlsplit(url).query).get("ssl_cert_reqs", []):
        if not re.fullmatch("required|optional|none|CERT_(REQUIRED|OPTIONAL|NONE)", mode):
            raise ValueError("ssl_cert_reqs must be required or none")
    return url


def _none_if_off(value: object) -> object:
    return None if str(value).lower() in _OFF else value


T = TypeVar("T")
# YAML reads a bare `off` as false, and a variable can only hold text.
_OFF = ("off", "no", "false", "never", "null", "none", "inf", ".inf")
Limit = Annotated[T | None, BeforeValidator(_none_if_off)]
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
ExistingFolder = Annotated[AbsolutePath, AfterValidator(_existing_folder)]
Pause = Annotated[float, Field(ge=0, le=MAX_PAUSE_SECONDS)]
DatabaseUrl = Annotated[
    str,
    _url_with_scheme(
        "postgresql", "postgresql+psycopg", "postgres", "sqlite",
        example="postgresql://user:password@host/name",
    ),
]  # fmt: skip
BrokerUrl = Annotated[
    str,
    _url_with_scheme("redis", "rediss", example="redis://host:6379/0"),
    AfterValidator(_known_tls_mode),
]
StorageUrl = Annotated[str, _url_with_scheme("s3", "file", example="s3://bucket/prefix")]
HttpUrl = Annotated[str, _url_with_scheme("http", "https", example="https://s3.example.com")]


class Section(BaseModel, frozen=True, extra="forbid"):
    pass


class DatabasePool(Section, frozen=True):
    pool_size: PositiveInt
    wait_seconds: PositiveFloat


class S3(Section, frozen=True):
    public_endpoint: HttpUrl | None
    link_seconds: int = Field(ge=1, le=7 * 24 * 3600)


class Platform(Section, frozen=True):
    """What differs for an engine on one device type."""

    batch_size: PositiveInt | None = None
    options: dict[str, Any] = Field(default_factory=dict)


class EngineSettings(Section, frozen=True):
    entry: str
    devices: tuple[DeviceType, ...] = ("cpu",)
    batch_size: PositiveInt = 8
    normalise: bool = True  # False leaves numbers, abbreviations and capitals to the engine.
    language_voices: dict[str, str | None] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    platforms: dict[DeviceType, Platform] = Field(default_factory=dict)


class OpenAI(Section, frozen=True):
    models: dict[str, str | None]
    voices: dict[str, dict[str, str | None]]
    drop_instructions: bool
    lists_without_key: bool


class Asr(Section, frozen=True):
    model: Annotated[str, AfterValidator(_repository_or_folder)] | None
    device: Literal["cuda", "rocm", "xpu", "mps", "cpu"] | None
    # YAML reads a bare `off` as false.
    mode: Annotated[
        Literal["eager", "lazy", "off"],
        BeforeValidator(lambda mode: "off" if mode is False else mode),
    ]
    idle_seconds: PositiveFloat


class Proof(Section, frozen=True):
    mode: Annotated[
        Literal["auto", "always", "off"],
        BeforeValidator(lambda mode: "off" if mode is False else mode),
    ]
    retakes: int = Field(ge=0, le=20)
    min_letters_per_second: PositiveFloat
    max_letters_per_second: PositiveFloat


class Fetch(Section, frozen=True):
    allow: tuple[IPvAnyNetwork, ...]
    timeout_seconds: PositiveFloat
    max_redirects: int = Field(ge=0)


class CastVoices(Section, frozen=True):
    female: tuple[str, ...] = ()
    male: tuple[str, ...] = ()
    neutral: tuple[str, ...] = ()


class Llm(Section, frozen=True):
    url: HttpUrl | None
    model: str | None
    api_key: Annotated[str, Field(pattern="^[!-~]+$")] | None = Field(repr=False)
    timeout_seconds: PositiveFloat

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.url and not self.model:
            raise ValueError("url is set and model is not. Name one of that server's models")
        return self


class Cast(Section, frozen=True):
    voices: dict[str, CastVoices]
    llm: Llm


class Pauses(Section, frozen=True):
    clause: Pause
    line: Pause
    sentence: Pause
    paragraph: Pause
    scene: Pause


class CreditTemplates(Section, frozen=True):
    opening: Credits
    closing: Credits


class Work(Section, frozen=True):
    batch_seconds: PositiveFloat
    lease_seconds: float = Field(ge=1)
    stall_seconds: PositiveFloat
    load_patience_seconds: float = Field(ge=0)
    max_attempts: PositiveInt
    worker_memory_mb: PositiveInt
    remote_workers: PositiveInt
    idle_seconds: PositiveFloat


class Limits(Section, frozen=True):
    body_mb: PositiveFloat
    reference_mb: PositiveFloat
    open_requests: PositiveInt
    books_at_once: PositiveInt


class Quota(Section, frozen=True):
    """What is left out of an owner's own quota comes from the general one."""

    requests_per_minute: Limit[PositiveInt] = None
    queued_jobs: Limit[PositiveInt] = None
    queued_hours: Limit[PositiveFloat] = None


class Webhooks(Section, frozen=True):
    timeout_seconds: PositiveFloat
    retry_seconds: tuple[NonNegativeFloat, ...]


class Retention(Section, frozen=True):
    job_days: Limit[Annotated[float, Field(ge=0, le=36_500)]]
    project_days: Limit[Annotated[float, Field(ge=0, le=36_500)]]
    cache_gb: Limit[Annotated[float, Field(ge=0, le=1e9)]]
    stray_hours: float = Field(ge=1, le=8760)
    gc_minutes: Limit[PositiveFloat]


class Settings(Section, frozen=True):
    home: AbsolutePath
    database_url: DatabaseUrl | None
    broker_url: BrokerUrl | None
    storage_url: StorageUrl | None
    database: DatabasePool
    s3: S3
    default_model: str
    engines: dict[str, EngineSettings]
    openai: OpenAI
    asr: Asr
    proof: Proof
    fetch: Fetch
    cast: Cast
    pauses: Pauses
    credits: dict[str, CreditTemplates]
    work: Work
    limits: Limits
    # Excluded, so that it reaches no worker.
    admin_key: Annotated[str, AfterValidator(_strong_key)] | None = Field(
        None, exclude=True, repr=False
    )
    allowed_origins: tuple[Annotated[str, AfterValidator(_as_origin)], ...]
    quota: Quota
    owner_quotas: dict[str, Quota]
    webhooks: Webhooks
    retention: Retention
    log_format: LogFormat

    @model_validator(mode="after")
    def _default_model_is_served(self) -> Self:
        engine = self.engines.get(self.default_model)
        if engine is None or not engine.devices:
            raise ValueError(
                f"default_model is {self.default_model!r}, which no device serves. "
                "Name one of the engines that has devices"
            )
        return self

    def quota_of(self, owner: str) -> Quota:
        own = self.owner_quotas.get(owner, Quota())
        return self.quota.model_copy(update=own.model_dump(exclude_unset=True))

    def folder(self, name: Literal["data", "logs", "run", "scratch"]) -> Path:
        """Return a folder in the home, made on first need and closed to other users."""
        path = self.home / name
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path
