import type { Schemas } from "../api/client";
import type { RunEvent } from "../api/events";

type ToolCall = Schemas["ToolCall"];

export interface Call extends ToolCall {
  kind: "call";
  result?: { status: Schemas["CallStatus"]; text: string };
  progress?: Schemas["ProgressEvent"];
  childRunId?: string;
}

/** A piece of an answer. The same pieces are made from a run's events and from its stored messages. */
export type Part =
  | Call
  | { kind: "text" | "thinking"; text: string }
  | { kind: "note"; event: Extract<RunEvent, { type: "summary" | "feedback" | "budget_warning" }> };

export interface Answer {
  parts: Part[];
  /** The index of the current turn's first part. */
  turnStart: number;
  isDone: boolean;
}

export const NO_ANSWER: Answer = { parts: [], turnStart: 0, isDone: false };

/** Parts that an event does not touch keep their identity, and so are not drawn again. */
export function withEvent(answer: Answer, event: RunEvent): Answer {
  const { parts, turnStart } = answer;
  const adding = (part: Part) => ({ ...answer, parts: [...parts, part] });
  const changing = (id: string, change: Partial<Call>, child?: string | null) => {
    const changed = (call: Call) => ({ ...call, ...change, childRunId: child ?? call.childRunId });
    return {
      ...answer,
      parts: parts.map((part) => (part.kind === "call" && part.call_id === id ? changed(part) : part)),
    };
  };
  switch (event.type) {
    case "turn":
      return { ...answer, turnStart: parts.length };
    case "text":
    case "thinking": {
      const last = parts.length > turnStart ? parts.at(-1) : undefined;
      if (last?.kind !== event.type) return adding({ kind: event.type, text: event.text });
      return { ...answer, parts: parts.with(-1, { kind: event.type, text: last.text + event.text }) };
    }
    case "reset":
      return { ...answer, parts: parts.filter((part, index) => index < turnStart || !("text" in part)) };
    case "tool_call":
      return adding({ kind: "call", call_id: event.call_id, tool: event.tool, input: event.input });
    case "progress":
      return changing(event.call_id, { progress: event }, event.child_run_id);
    case "tool_result":
      return changing(event.call_id, { result: event }, event.child_run_id);
    case "summary":
    case "feedback":
    case "budget_warning":
      return adding({ kind: "note", event });
    case "done":
      return { ...answer, isDone: true };
    default:
      return answer;
  }
}

export function storedParts(messages: Schemas["Message"][]): Part[] {
  const results = new Map(messages.map((message) => [message.call_id, message]));
  return messages
    .filter(({ role }) => role === "assistant")
    .flatMap(({ text, tool_calls }) => [
      ...(text ? [{ kind: "text" as const, text }] : []),
      ...tool_calls.map((call): Call => {
        const { status, text = "", child_run_id } = results.get(call.call_id) ?? {};
        return { kind: "call", ...call, result: status && { status, text }, childRunId: child_run_id ?? undefined };
      }),
    ]);
}
