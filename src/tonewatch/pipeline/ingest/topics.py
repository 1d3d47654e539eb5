"""Ready-made topics that differ only in letter case are one."""

from collections.abc import Iterable

from sqlalchemy import Connection

from tonewatch.scoring.questions import READY_MADE_TOPICS
from tonewatch.store import imports


def stored_spellings(connection: Connection, topics: Iterable[str]) -> dict[str, str]:
    """For each topic, the spelling under which its relevances are to be stored."""
    asked = [question for question in imports.ready_made_questions(connection) if question.model == READY_MADE_TOPICS]
    spellings = {question.prompt.casefold(): question.prompt for question in asked}
    return {topic: spellings.setdefault(topic.casefold(), topic) for topic in sorted(topics)}


def spell_topics(connection: Connection) -> None:
    """Of the spellings that the imports give a topic, the first in sorted order holds."""
    spellings = sorted({topic for each in imports.listed(connection) for topic in each.topics}, reverse=True)
    first = {topic.casefold(): topic for topic in spellings}
    for question, question_id in imports.ready_made_questions(connection).items():
        spelling = first.get(question.prompt.casefold(), question.prompt)
        if question.model == READY_MADE_TOPICS and spelling != question.prompt:
            imports.respell_topic(connection, question_id, spelling)
