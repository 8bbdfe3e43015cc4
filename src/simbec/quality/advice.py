"""What each verdict means, and what a user can do about it."""

FLAGS = {
    "no match": (
        "is the nearest that was found to its reference or density, but is not like it. Check the"
        " reference, and do not remove the source"
    ),
    "one channel": (
        "is the recording's only dimension, and a single channel cannot be separated. Give more"
        " channels"
    ),
    "not significant": (
        "cannot be told from what a search finds in Gaussian noise. Do not interpret it, or record"
        " for longer"
    ),
    "drift": (
        "wanders about as slowly as the recording is long, as a drift does. To look beneath it,"
        " set a highpass"
    ),
    "few samples": "rests on a few samples, such as a glitch. Look at those, and mask them if so",
    "delays": (
        "follows other outputs at a lag, so the mixture does not look instantaneous. Keep or remove"
        " those outputs together"
    ),
    "dependent group": (
        "is one of a group that is apart from the rest, but not within itself. Keep or remove the"
        " group as a whole"
    ),
    "mixed": (
        "has events with unlike patterns, so it holds more than one source. Do not take them for"
        " one cause; more channels may part them"
    ),
    "may not repeat": (
        "has a filter that another recording is likely to change. Confirm it there, or with refits,"
        " before you report it"
    ),
    "may be noisy": (
        "has no feature that is sharp enough to rule out steady noise. Report the whole range,"
        " and not the figure alone"
    ),
}
"""The gravest first. Each completes a sentence about the source."""

GOOD = (
    "Cleanly separated, which does not say whether to keep it: a clean blink is good too. Decide by"
    " its pattern and its trace."
)
# By the largest term of a source that is only fair or poor.
CAUSES = {
    "distance": "A better filter lies near this one. Refit with refinement and with all sources.",
    "sampling": "The recording is short for this source. Record for longer, or use fewer sensors.",
    "dependence": "It depends on other outputs. Read it beside the one that leaks in most.",
    "noise": (
        "Much of it is steady background, which no filter removes. Average its events or filter to"
        " its band, and expect its removal to take some background too."
    ),
}


def flag_sentence(flag: str) -> str:
    return f"The source {FLAGS[flag]}."
