"""Whether a model's outputs mean something."""

from tonewatch.scoring.model_files import ModelFiles


def check_labels(files: ModelFiles, *, for_topics: bool) -> None:
    files.require("topics" if for_topics else "tone")
