"""Keeps schemathesis's requests past the check of their key."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    # An `admin` key may not send it, so it would end about half of the requests at 403.
    (case.headers or {}).pop("caravan-user", None)
