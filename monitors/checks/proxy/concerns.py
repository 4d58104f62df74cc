"""What a proxy means to a reader."""

from monitors.findings.concerns import OTHERS, Concern

CONCERNS = {
    OTHERS: Concern(
        "protected_class",
        "The model's features give away {name}",
        "Record why the model needs the features that are named, and try it without them.",
        is_silent_when_sound=True,
    )
}
