"""What a column's name says about it."""

import keyword
import re
from collections.abc import Sequence

from recfunnel.components.data.delimited import header_key, split_type

_ID = "(id|no|nr|number|code|key|uuid|idx)"
_PEOPLE = "(user|customer|cust|visitor|member|client|account|shopper|buyer|reviewer|viewer|listener|reader|player)"
_THINGS = (
    "(item|product|prod|stock|article|video|movie|film|book|song|track|game|post|news|content|listing|ad|course"
    "|recipe|business|offer|job|doc|document|app)"
)
_REQUESTS = "(request|req|slate|basket|order|invoice|transaction|receipt|ranking|recommendation|impression|search)"

# Patterns for a whole name, without case or punctuation. The first that any column fits decides.
ROLES = {
    "user": ["userid|uid", f"{_PEOPLE}{_ID}", f"{_PEOPLE}|username", f".+{_PEOPLE}id", "(session|anonymous)id"],
    "item": ["itemid|iid", f"{_THINGS}{_ID}", "sku(id)?|asin|isbn", _THINGS, f".+{_THINGS}id"],
    "time": ["timestamp", "(event|click|clicked|created)?(time|timestamp|datetime|ts|at)(ms|utc)?"],
    "request": ["requestid", f"{_REQUESTS}{_ID}", "request|slate|basket|invoice"],
    "position": ["position", "(display|item|slate|list)?(position|pos|rank|slot)"],
    "event_id": ["eventid"],
    "label": ["(is|was|has)?(click|clicked|clk)", "label|target|y"],
    "type": ["eventtype", "(event|action|interaction|behaviou?r|activity)(type|name)?", "type"],
    "rating": ["rating", "(user|star|review)rating|stars|overall"],
    "quantity": ["quantity|qty"],
    "shown": ["impressions?|shown(items)?|itemsshown"],
}

# Patterns for any one word of a name.
OUTCOME = (
    "(dis)?like[ds]?|hate|follow(ed)?|comment(ed|s)?|forward(ed)?|share[ds]?|play(ed|time)?|watch(ed|time)?|dwell|stay"
    "|view(ed|s)?|click(ed|s)?|purchased?|bought|convert(ed)?|conversion|cart|rating|stars|review|quantity|qty"
    "|revenue|amount|total|value|spent|enter(ed)?|completed?|finished|saved?|favou?rited?|returned|refund(ed)?"
)
TALLY = "clicks|ctr|cvr|conversions?|impressions|likes|views|plays|purchases|sales|sold"
CONTEXT = (
    "device|platform|os|browser|tab|page|surface|placement|widget|scene|channel|source|referrer|locale|language"
    "|weekday|daypart|season|weather"
)
PLACE = "country|region|state|city|location|market|store"
TIME = "time|timestamp|date|datetime|ts|at|when|day|epoch|unix"
OTHER_TIME = "birth|signup|joined|registered|registration|released?|published|upload(ed)?|expir(y|es)|ship(ped)?"
CODE = "id|code|type|class|category|group|zip|zipcode|postcode|status|occupation|onehot|segment|cluster"
LIST = "tags?|genres?|categories|keywords|labels|interests|topics"
PROSE = "title|description|summary|overview|text|url|link|image|img|thumbnail"
PERSONAL = "name|firstname|lastname|surname|username|email|mail|phone|address|ip|password"

DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|(\d\d? [A-Za-z]+|[A-Za-z]+ \d\d?,?) \d{4})(\D|$)"
"""How a cell that holds a date begins."""


def fitting(role: str, header: Sequence[str]) -> list[str]:
    """The columns whose names suit the role best."""
    tiers = ([name for name in header if re.fullmatch(pattern, header_key(name))] for pattern in ROLES[role])
    return next(filter(None, tiers), [])


def has_word(name: str, pattern: str) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", plain(name))
    return any(re.fullmatch(pattern, word.lower()) for word in words)


def is_blank(name: str) -> bool:
    """What Polars and pandas call a column with no name, which is usually a row number."""
    return bool(re.fullmatch(r"(column_\d+|Unnamed: \d+)?", name))


def plain(name: str) -> str:
    """As the config spells the column."""
    return split_type(name)[0]


def in_condition(name: str) -> str:
    name = plain(name)
    return name if name.isidentifier() and not keyword.iskeyword(name.lower()) else f"`{name}`"
