import { useEffect, useState } from "react";
import { refresh } from "../api/cache";
import { followRun, type RunEvent } from "../api/events";
import { NO_ANSWER, withEvent } from "./parts";

/** After these, the stored run or its messages say something new. */
const MILESTONES: RunEvent["type"][] = ["run", "turn", "approval", "input_request", "tool_result", "done"];

/** Follows a run from its first event while `isWanted`, and keeps the stored conversation in step with it. */
export function useAnswer(runId: string, isWanted: boolean, conversationId?: string) {
  const [answer, setAnswer] = useState(NO_ANSWER);
  const [isConnected, setConnected] = useState(true);
  useEffect(() => {
    if (!isWanted) return;
    const stop = new AbortController();
    let [latest, isStale, frame] = [NO_ANSWER, false, 0];
    // However many events come, the page changes once a frame.
    function draw() {
      frame = 0;
      setAnswer(latest);
      if (isStale && conversationId)
        for (const key of [["conversation", conversationId], ["runs"]]) void refresh(...key);
      isStale = false;
    }
    void followRun(runId, stop.signal, {
      onConnection: setConnected,
      onEvent(event) {
        latest = withEvent(latest, event);
        isStale ||= MILESTONES.includes(event.type);
        frame ||= requestAnimationFrame(draw);
      },
    });
    return () => stop.abort();
  }, [runId, isWanted, conversationId]);
  return { answer, isConnected };
}
