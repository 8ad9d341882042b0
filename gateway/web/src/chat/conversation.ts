import { useQuery } from "@tanstack/react-query";
import { queryClient } from "../api/cache";
import { allPages, answer, api, MAX_PAGE, type Schemas } from "../api/client";

type Message = Schemas["Message"];
type Run = Schemas["Run"];

/** A message and the run that answers it. */
export interface Exchange {
  id: string;
  /** Absent in history that a fork has copied. */
  run?: Run;
  /** Absent if the run continues another, or is still queued. */
  question?: Message;
  replies: Message[];
}

interface Stored {
  conversation: Schemas["Conversation"];
  /** Oldest first. */
  runs: Run[];
  messages: Message[];
  /** Where the last page of messages begins. */
  tail: { token: string; index: number };
}

export const isActive = (run?: Run) => run !== undefined && ["queued", "running", "waiting"].includes(run.status);

/** Ended runs and stored messages never change, so only what is newer than `known` is read again. */
async function read(conversation_id: string, known?: Stored): Promise<Stored> {
  const path = { conversation_id };
  const ended = new Set(known?.runs.filter((run) => !isActive(run) && run.status !== "cancelled").map((run) => run.id));
  const [conversation, newRuns] = await Promise.all([
    answer(api.GET("/v1/conversations/{conversation_id}", { params: { path } })),
    allPages(
      (paging) => {
        const query = { ...paging, conversation_id, ...(known && { page_size: 10 }) };
        return answer(api.GET("/v1/runs", { params: { query } }));
      },
      (page) => page.some((run) => ended.has(run.id)),
    ),
  ]);
  const runs = new Map([...(known?.runs ?? []), ...newRuns.toReversed()].map((run) => [run.id, run]));

  // After the runs, so that a run which is seen to have ended has all its messages.
  let tail = known?.tail ?? { token: "", index: 0 };
  const messages = known?.messages.slice(0, tail.index) ?? [];
  for (;;) {
    const query = { page_size: MAX_PAGE, page_token: tail.token };
    const page = await answer(api.GET("/v1/conversations/{conversation_id}/messages", { params: { path, query } }));
    messages.push(...page.items);
    if (!page.next_page_token) return { conversation, runs: [...runs.values()], messages, tail };
    tail = { token: page.next_page_token, index: messages.length };
  }
}

function arranged({ conversation, runs, messages }: Stored) {
  const runsById = new Map(runs.map((run) => [run.id, run]));
  // What a fork has copied names no run, and is grouped by the message that began it.
  let opener = "";
  const messagesByRun = Map.groupBy(
    messages,
    ({ id, role, run_id }) => run_id || (opener = role === "user" ? id : opener),
  );
  const copied = [...messagesByRun.keys()].filter((id) => !runsById.has(id));
  const shown = runs.filter((run) => run.status !== "cancelled" || messagesByRun.has(run.id));
  const exchanges = [...copied, ...shown.map((run) => run.id)].map((id): Exchange => {
    const own = messagesByRun.get(id) ?? [];
    const question = own.find(({ role }) => role === "user");
    return { id, run: runsById.get(id), question, replies: own.filter((message) => message !== question) };
  });
  return {
    conversation,
    exchanges,
    activeRuns: runs.filter(isActive),
    withArtifacts: messages.filter((message) => message.artifact),
    cost: runs.reduce((sum, run) => sum + Number(run.cost_usd), 0),
  };
}

export type Thread = ReturnType<typeof arranged>;

export function useConversation(id: string) {
  const queryKey = ["conversation", id];
  return useQuery({
    queryKey,
    queryFn: () => read(id, queryClient.getQueryData(queryKey)),
    select: arranged,
    // No event tells of a decision that is made elsewhere, and a refresh may have been lost with the network.
    refetchInterval: ({ state }) => (state.data?.runs.some(isActive) ? 4000 : false),
  });
}
