"""A product's backend: it holds a `service` key, sets a user's limits, runs an agent for them and reads what they spent.

Usage: backend.py USER MESSAGE. It reads CARAVAN_ADDRESS and CARAVAN_API_KEY. docs/grpc.md says how to generate `caravan`.
"""

import os
import sys
import time
import uuid

import grpc
from caravan.billing.v1 import billing_service_pb2 as billing
from caravan.billing.v1 import user_service_pb2 as users
from caravan.billing.v1.billing_service_pb2_grpc import BillingServiceStub
from caravan.billing.v1.user_service_pb2_grpc import UserServiceStub
from caravan.conversations.v1.run_pb2 import RUN_STATUS_COMPLETED
from caravan.orchestrator.v1 import run_service_pb2 as runs
from caravan.orchestrator.v1.run_service_pb2_grpc import RunServiceStub

RETRIES = 10


def events(stub, message, metadata):
    """A run's events, with no gap and no repeat even if the connection breaks."""
    # The same idempotency key gives the same run, so starting is safe to repeat.
    start = runs.StreamRunRequest(input=message, idempotency_key=str(uuid.uuid4()))
    resume = runs.WatchRunRequest()
    for _ in range(RETRIES):
        replies = stub.WatchRun(resume, metadata=metadata) if resume.run_id else stub.StreamRun(start, metadata=metadata)
        try:
            for reply in replies:
                resume.run_id = resume.run_id or reply.event.run.run_id
                resume.after = reply.event.id
                yield reply.event
                if reply.event.HasField("done"):
                    return
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
        time.sleep(1)
    sys.exit("Caravan cannot be reached")


def main(user, message):
    channel = grpc.insecure_channel(os.environ.get("CARAVAN_ADDRESS", "127.0.0.1:8080"))
    as_backend = [("authorization", f"Bearer {os.environ['CARAVAN_API_KEY']}")]
    as_user = [*as_backend, ("caravan-user", user)]
    books, agents = BillingServiceStub(channel), RunServiceStub(channel)

    books.SetBudget(billing.SetBudgetRequest(user=user, daily_usd="2.00"), metadata=as_backend)
    UserServiceStub(channel).SetUserLimits(users.SetUserLimitsRequest(user=user, runs_per_minute=10), metadata=as_backend)

    answer = ""
    for event in events(agents, message, as_user):
        kind = event.WhichOneof("kind")
        if kind == "run":
            run_id = event.run.run_id
        elif kind in ("turn", "reset"):
            answer = ""
        elif kind == "text":
            answer += event.text.text
        elif kind == "approval":
            # A real backend would ask its user.
            refusal = runs.DecideApprovalRequest(run_id=run_id, call_id=event.approval.call_id, approve=False)
            agents.DecideApproval(refusal, metadata=as_user)
        elif kind == "done" and event.done.status != RUN_STATUS_COMPLETED:
            print(f"The run ended early: {event.done.reason or 'cancelled'}", file=sys.stderr)
    print(answer)

    for day in books.ListUsage(billing.ListUsageRequest(user=user, group_by="day"), metadata=as_backend).items:
        print(f"{user} spent ${day.cost_usd} on {day.day}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
