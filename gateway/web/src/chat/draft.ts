import { useState } from "react";
import { useMe } from "../api/session";

/** A file from the device, or one that the server already has. */
export type Attachment = File | { id: string; name: string };

export interface Draft {
  text: string;
  files: Attachment[];
  /** The id of the message that is being edited. */
  replacing?: string;
}

export const BLANK: Draft = { text: "", files: [] };

/** What is being written in one conversation. Its text outlives a reload and a visit to another screen. */
export function useDraft(place: string) {
  const key = `draft ${useMe().user} ${place}`;
  const [draft, setDraft] = useState<Draft>(() => ({ ...BLANK, text: sessionStorage.getItem(key) ?? "" }));
  function change(next: Draft) {
    setDraft(next);
    sessionStorage.removeItem(key);
    // Storage holds a few megabytes in all.
    if (next.text && !next.replacing && next.text.length < 100_000) sessionStorage.setItem(key, next.text);
  }
  return [draft, change] as const;
}

export const forgetDrafts = () => sessionStorage.clear();
