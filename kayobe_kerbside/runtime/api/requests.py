"""What each call of the API takes."""

from typing import Annotated, Any

import iso8601
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

PAGE, MOST = 100, 1000


def _not_blank(name: str) -> str:
    """Refuses a blank name, which in MariaDB would match every session that has none."""
    if not name.strip():
        raise ValueError("it must not be empty")
    return name


def _seconds(time: str) -> int:
    try:
        return int(iso8601.parse_date(time).timestamp())
    except (ValueError, OverflowError):
        raise ValueError("it must be an ISO 8601 time") from None


Name = Annotated[str, Field(max_length=255), AfterValidator(_not_blank)]


class ListRequest(BaseModel):
    all_projects: bool = False
    server: Name = ""
    user: Name = ""
    project: Name = ""
    ended: bool = False
    until: Annotated[int | None, BeforeValidator(_seconds)] = None
    since: Annotated[int | None, BeforeValidator(_seconds)] = None
    marker: Name = ""
    limit: Annotated[int, Field(gt=0), AfterValidator(lambda limit: min(limit, MOST))] = PAGE


class RefusalsRequest(ListRequest):
    marker: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] = ""


class CloseRequest(BaseModel):
    all_projects: bool = False
    server: Name = ""
    user: Name = ""
    ids: Annotated[list[Name], Field(min_length=1, max_length=MOST)] = []

    @model_validator(mode="after")
    def _names_one_thing(self) -> Any:
        if sum(map(bool, (self.server, self.user, self.ids))) != 1:
            raise ValueError("it must have one of server, user and ids")
        return self
