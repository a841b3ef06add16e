"""What the JSON files of a results folder must hold, checked before anything relies on them.

A folder may come from anyone, and some of its values become file names or go into the commands
that set up a link. Keys that are not named here are only ever shown.
"""

import shlex
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from pqike.analysis.link.definition import JUMBO_MTU
from pqike.errors import InputError

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Object = dict[str, Any]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Timeline(_Part):
    period_s: _Amount = Field(gt=0)
    starts_s: list[_Amount] = Field(min_length=1)
    delays_ms: list[_Amount]
    losses_pct: list[_Amount]

    def model_post_init(self, context: object) -> None:
        if not len(self.starts_s) == len(self.delays_ms) == len(self.losses_pct):
            raise ValueError("its lists differ in length")


class _Hop(_Part, extra="allow"):
    __pydantic_extra__: dict[str, _Amount | bool]
    timeline: _Timeline | None


class _Direction(_Part):
    hops: list[_Hop] = Field(min_length=1)
    mtu: int = Field(gt=0, le=JUMBO_MTU)
    black_hole: bool
    drop_ip_fragments: bool


class _Profile(_Part):
    name: str
    uplink: _Direction
    downlink: _Direction
    nat: bool


class _Experiment(_Part):
    description: str
    n: int = Field(ge=1)
    precision: _Amount | None
    paired: bool
    require: list[str]
    profiles: list[_Profile]


class _Scenario(_Part):
    name: str = Field(pattern=r"^[a-z][a-z0-9-]{0,39}$")
    """It names a figure's files."""
    title: str
    measure: str = Field(min_length=1)
    reading: str
    columns: dict[str, str]
    panels: list[str]
    against: str


class _Versions(_Part):
    pqike: str
    recipe: str


class _CellDetails(_Part):
    host: _Object
    runtime: str
    link: str
    providers: dict[str, str]
    openssl: str | None = None


class Run(_Part):
    complete: bool
    started: str
    command: Annotated[str, AfterValidator(shlex.split)]
    wall_s: _Amount | None
    runtime: str | None
    link: str | None
    seed: int
    serial: bool
    save_keys: bool
    scenario: _Scenario | None
    experiment: _Experiment
    versions: _Versions
    host: _Object | None
    repeats: list[_Object]
    cells: dict[str, _CellDetails]
    resumed: list[_Object] = Field(default_factory=list)


class JournalEntry(_Part):
    cell_id: str
    wall_s: _Amount
    repeats: list[_Object]
    details: _CellDetails | Annotated[_Object, Field(max_length=0)]


class Decision(_Part):
    headline: str
    reasons: list[str]
    tables: dict[str, list[_Object]]
    choice: _Object | None


def check_shape(part: type[BaseModel], data: object, source: object) -> None:
    try:
        part.model_validate(data)
    except ValidationError as failure:
        error = failure.errors()[0]
        place = ".".join(map(str, error["loc"])) or "the content"
        reason = error["msg"].removeprefix("Value error, ")
        raise InputError(f"{source} is damaged at {place[:100]!r}: {reason}") from None
