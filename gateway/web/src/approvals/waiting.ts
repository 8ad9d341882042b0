import { useMutation } from "@tanstack/react-query";
import { refresh, useList } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { isStaff, type Me } from "../api/session";

export interface Question {
  run: Schemas["Run"];
  approval: Schemas["Approval"];
}

export function useWaitingRuns() {
  return useList(
    ["runs", "waiting"],
    (paging) => answer(api.GET("/v1/runs", { params: { query: { ...paging, status: "waiting" } } })),
    10_000,
  );
}

/** Chooses which buttons to show. The server has the last word. */
export function mayDecide(me: Me, run: Question["run"], { approver }: Question["approval"]) {
  return approver === "admin" ? me.role === "admin" : approver === "staff" ? isStaff(me) : run.user === me.user;
}

export function useDecision({ run, approval }: Question) {
  return useMutation({
    mutationFn: (body: { approve: boolean; reason?: string; content?: unknown }) => {
      const params = { path: { run_id: run.id, call_id: approval.call_id } };
      return answer(api.POST("/v1/runs/{run_id}/approvals/{call_id}", { params, body }));
    },
    onSuccess() {
      // The card is about to go, and would take the keyboard's place on the page with it.
      document.getElementById("main")?.focus();
      return Promise.all([refresh("conversation", run.conversation_id), refresh("runs")]);
    },
  });
}
