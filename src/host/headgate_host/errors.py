"""One message for the user, "WHERE: CAUSE; CURE", with the exit status that goes with it."""


class Failure(Exception):
    """Something went wrong."""

    status = 1


class Refusal(Failure):
    """The user asked for something that cannot be."""

    status = 2
