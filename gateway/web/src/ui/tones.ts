import type { Schemas } from "../api/client";
import type { Tone } from "./basics";

export const CALL_TONES: Record<Schemas["CallStatus"], Tone> = {
  ok: "good",
  error: "bad",
  denied: "neutral",
  cancelled: "neutral",
  unknown: "warn",
};

export const RUN_TONES: Record<Schemas["RunStatus"], Tone> = {
  queued: "neutral",
  running: "neutral",
  waiting: "warn",
  completed: "good",
  stopped: "warn",
  failed: "bad",
  cancelled: "neutral",
};

const SERIES = 6;

export const seriesColour = (index: number) => `var(--series-${index % SERIES})`;
