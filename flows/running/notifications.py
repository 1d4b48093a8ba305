"""Tells a webhook of decisions and of trouble, once each.

Its address is a secret, so it comes from the environment and never appears in a config, a bundle or a message.
"""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from recfunnel.flows import sharing
from recfunnel.flows.gates.decisions import Decision
from recfunnel.flows.project import Project, replace_text

logger = logging.getLogger(__name__)

URL_VARIABLE = "RECFUNNEL_WEBHOOK_URL"


def of_decisions(project: Project, decisions: Iterable[Decision]) -> None:
    """Given all of them, so that those made by hand, or while the webhook was down, are sent too."""
    with sharing.borrowed(project, "announcements") as folder:
        _send_news(project, folder / "decisions.json", {f"{each.version} {each.at}": str(each) for each in decisions})


def of_trouble(project: Project, topic: str, *messages: str) -> None:
    """What is wrong with the topic now, if anything. A lasting fault is sent once, and again if it returns.

    Each machine keeps its own record, as the fault may be that the shared ones cannot be reached.
    """
    with project.local_lock("notifications"):
        _send_news(project, project.folder("notifications") / f"{topic}.json", {text: text for text in messages})


def _send_news(project: Project, record: Path, messages: Mapping[str, str]) -> None:
    in_use = record.with_name("in-use")
    if os.environ.get(URL_VARIABLE):
        in_use.touch()
    elif in_use.exists():  # Another process has the address, and will tell of it. Until one has, the past is dropped.
        return
    known = set(json.loads(record.read_text())) if record.exists() else set()
    sent = [key for key, text in messages.items() if key in known or _send(f"recfunnel {project.root.name}", text)]
    replace_text(record, json.dumps(sent))


def _send(subject: str, body: str) -> bool:
    """False if it should be tried again. A webhook's fault never fails the work that it reports."""
    if not (url := os.environ.get(URL_VARIABLE)):
        return True
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    try:
        text = f"{subject}: {body}".translate(_INERT)
        settings = {"name": "recfunnel", "url": url, "json_data": {"text": "{{body}}"}}
        block = CustomWebhookNotificationBlock.model_validate(settings)
        with _silenced("httpx"):
            block.notify(text)
    except Exception as error:  # The error's own text would hold the address.
        logger.warning("The webhook of %s did not take a message: %s", URL_VARIABLE, type(error).__name__)
        return False
    return True


_INERT = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})
"""Messages quote the user's data, and chat services read `<...>` as a link or a mention."""


@contextmanager
def _silenced(library: str) -> Iterator[None]:
    """httpx logs the address of each request."""
    chatty = logging.getLogger(library)
    was, chatty.disabled = chatty.disabled, True
    try:
        yield
    finally:
        chatty.disabled = was
