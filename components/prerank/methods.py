"""The pre-rankers, by their names in the config."""

from collections.abc import Callable

from recfunnel.components.config import Config
from recfunnel.components.features.schema import Schema
from recfunnel.components.prerank.cold import Cold
from recfunnel.components.prerank.student import Student
from recfunnel.components.prerank.two_towers import TwoTowers

_STUDENTS: dict[str, Callable[[Schema, Config], Student]] = {"towers": TwoTowers, "cold": Cold}


def new_student(schema: Schema, config: Config) -> Student:
    return _STUDENTS[config.student.method](schema, config)
