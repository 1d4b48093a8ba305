"""Short ways to write what goes into a log."""

from recfunnel.components.log.records import Event, Response


def click(user, item, time=0.0, **others):
    return Event(user, item, True, time, **others)


def impression(user, item, time=0.0, **others):
    return Event(user, item, False, time, **others)


def response(request, user, items, time=0.0, route="recommend", arm="champion", experiment=None, **others):
    return Response(request, time, user, route, 1, arm, experiment, list(items), [0.0] * len(items), **others)
