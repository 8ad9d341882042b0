import { createParser } from "eventsource-parser";
import { noticeLogout } from "./cache";
import { answer, api, ApiError, type Schemas } from "./client";
import { parse } from "./json";

export type RunEvent = Schemas["Event"];

/** The server writes every 10 seconds, so a stream that is silent for longer has been cut without a word. */
const SILENCE_MS = 25_000;
const LONGEST_WAIT_MS = 4_000;

interface Listener {
  onEvent: (event: RunEvent) => void;
  onConnection: (isUp: boolean) => void;
}

/**
 * Gives each of a run's events once, in order, until `done` or `stop`. A broken stream is resumed after the last whole
 * event. A hidden tab lets its stream go, as a browser has only six connections to a server without HTTP/2.
 */
export async function followRun(run_id: string, stop: AbortSignal, { onEvent, onConnection }: Listener) {
  const place = { after: "", isDone: false, failures: 0 };

  async function read(attempt: AbortController) {
    const parser = createParser({
      onEvent({ id = "", data }) {
        const event = parse(data) as RunEvent;
        place.after = id;
        place.isDone = event.type === "done";
        onEvent(event);
      },
    });
    const cut = () => attempt.abort();
    const signal = AbortSignal.any([stop, attempt.signal]);
    document.addEventListener("visibilitychange", cut, { signal });
    addEventListener("offline", cut, { signal });
    let watchdog = setTimeout(cut, SILENCE_MS);
    const params = { path: { run_id }, query: { after: place.after } };
    const body = await answer(api.GET("/v1/runs/{run_id}/events", { params, signal, parseAs: "stream" }));
    const [reader, decoder] = [body?.getReader(), new TextDecoder()];
    place.failures = 0;
    onConnection(true);
    for (let chunk; (chunk = (await reader?.read())?.value);) {
      clearTimeout(watchdog);
      watchdog = setTimeout(cut, SILENCE_MS);
      parser.feed(decoder.decode(chunk, { stream: true }));
    }
  }

  while (!stop.aborted && !place.isDone) {
    if (document.hidden) await nextEvent(document, "visibilitychange", stop);
    const attempt = new AbortController();
    try {
      await read(attempt);
    } catch (error) {
      if (error instanceof ApiError && [401, 403, 404].includes(error.status)) return noticeLogout(error);
    } finally {
      attempt.abort();
    }
    if (stop.aborted || place.isDone) return;
    if (place.failures > 0) onConnection(false);
    const wait = AbortSignal.timeout(Math.min(LONGEST_WAIT_MS, 200 * 2 ** place.failures++));
    await nextEvent(window, "online", AbortSignal.any([stop, wait]));
  }
}

function nextEvent(target: EventTarget, name: string, signal: AbortSignal) {
  return new Promise((resolve) => {
    target.addEventListener(name, resolve, { once: true, signal });
    signal.addEventListener("abort", resolve, { once: true });
  });
}
