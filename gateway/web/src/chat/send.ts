import { useMutation } from "@tanstack/react-query";
import { navigate } from "wouter/use-browser-location";
import { refresh } from "../api/cache";
import { answer, api, ApiError, isPassing, newKey, type Schemas } from "../api/client";
import { locale } from "../i18n";
import type { Attachment } from "./draft";

export interface Outgoing {
  /** Absent to continue after a stop or a failure. */
  input?: string;
  agent?: string;
  files?: Attachment[];
  /** The id of an earlier message to go back to. The new one takes its place, in a copy of the conversation. */
  replacing?: string;
}

/** What was typed for each queued run. The server lists a message only once its run starts. */
export const queuedInputs = new Map<string, string>();

/** A message that may have arrived. Sending it again repeats the same request, which starts no second run. */
let unconfirmed: { identity: string; body: Schemas["CreateRunRequest"] } | undefined;

async function upload(file: Attachment) {
  if ("id" in file) return file.id;
  const options = { params: { query: { name: file.name } }, body: "", bodySerializer: () => file };
  try {
    return (await answer(api.POST("/v1/attachments", options))).id;
  } catch (error) {
    const { status, code, message } = error as ApiError;
    const detail = `${file.name}: ${message.replace("`data` ", "")}`;
    throw new ApiError(status, { code: code === "invalid_argument" ? "bad_file" : code, detail });
  }
}

/** New uploads of a message's files, for sending it again. */
export async function filesOf(conversation_id: string, message: Schemas["Message"]): Promise<Attachment[]> {
  if (message.attachments.length === 0) return [];
  const params = { path: { conversation_id, message_id: message.id } };
  const { items } = await answer(
    api.POST("/v1/conversations/{conversation_id}/messages/{message_id}/attachments", { params }),
  );
  return items.map(({ id, attachment }) => ({ id, name: attachment?.name ?? "" }));
}

async function fork(conversation_id: string, before_message_id: string) {
  const options = { params: { path: { conversation_id } }, body: { before_message_id } };
  return (await answer(api.POST("/v1/conversations/{conversation_id}/fork", options))).id;
}

async function start(conversationId: string | undefined, { input, agent, files = [], replacing }: Outgoing) {
  const identity = JSON.stringify([
    conversationId,
    input,
    agent,
    replacing,
    files.map((file) => ("id" in file ? file.id : [file.name, file.size, file.lastModified])),
  ]);
  if (unconfirmed?.identity !== identity) {
    const body = {
      input,
      agent,
      attachments: await Promise.all(files.map(upload)),
      conversation_id: conversationId && replacing ? await fork(conversationId, replacing) : conversationId,
      locale,
      time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      idempotency_key: newKey(),
    };
    unconfirmed = { identity, body };
  }
  const run = await answer(api.POST("/v1/runs", { body: unconfirmed.body }));
  unconfirmed = undefined;
  return run as Schemas["Run"];
}

export function useSend(conversationId?: string) {
  return useMutation({
    mutationFn: (outgoing: Outgoing) => start(conversationId, outgoing),
    retry: (count, error) => count < 3 && isPassing(error),
    async onSuccess(run, { input }) {
      if (input && run.status === "queued") queuedInputs.set(run.id, input);
      void refresh("conversations");
      if (run.conversation_id === conversationId) return refresh("conversation", conversationId);
      navigate(`/c/${run.conversation_id}`);
    },
  });
}

export function useCancel(conversationId: string) {
  return useMutation({
    // The newest first, so that no queued run starts when the one before it ends.
    async mutationFn(runs: Schemas["Run"][]) {
      for (const { id } of runs.toReversed()) {
        await answer(api.POST("/v1/runs/{run_id}/cancel", { params: { path: { run_id: id } } }));
      }
    },
    onSuccess: () => refresh("conversation", conversationId),
  });
}
