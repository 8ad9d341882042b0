import createClient from "openapi-fetch";
import type { components, paths } from "./gateway.generated";
import { parse, stringify } from "./json";

export type Schemas = components["schemas"];

export const api = createClient<paths, "application/json">({
  headers: { "caravan-csrf": "1" },
  bodySerializer: stringify,
});
api.use({
  // The client reads a body of known length with `json()`, which would round long integers.
  async onResponse({ response }) {
    if (response.headers.get("content-type") !== "application/json") return;
    const body = await response.blob();
    const exact = new Response(body, response);
    exact.headers.set("content-length", String(body.size));
    return Object.assign(exact, { json: async () => parse(await body.text()) });
  },
});

export const MAX_PAGE = 200;

export class ApiError extends Error {
  /** 0 if nothing answered. */
  readonly status: number;
  /** Absent if the answer was not Caravan's own, as from a proxy. */
  readonly code: string | undefined;

  constructor(status: number, problem?: Partial<Schemas["Problem"]>) {
    super(problem?.detail);
    this.status = status;
    this.code = problem?.code;
  }
}

/** Whether the same request may work in a moment. */
export function isPassing(error: unknown) {
  return error instanceof ApiError && [0, 408, 502, 503, 504].includes(error.status) && error.code !== "paused";
}

export const isMissing = (error: unknown) => error instanceof ApiError && error.status === 404;

/** A request's answer, or an `ApiError`. */
export async function answer<T>(request: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await request.catch(() => {
    throw new ApiError(0);
  });
  if (!response.ok) throw new ApiError(response.status, error as Schemas["Problem"] | undefined);
  return data as T;
}

export interface Page<T> {
  items: T[];
  next_page_token: string;
}

export interface Paging {
  page_size: number;
  page_token: string;
}

/** Every page of a list, or those up to the first that `isEnough` accepts. */
export async function allPages<T>(
  read: (paging: Paging) => Promise<Page<T>>,
  isEnough?: (items: T[]) => boolean,
): Promise<T[]> {
  const items: T[] = [];
  for (let page_token = ""; ;) {
    const page = await read({ page_size: MAX_PAGE, page_token });
    items.push(...page.items);
    page_token = page.next_page_token;
    if (!page_token || isEnough?.(page.items)) return items;
  }
}

/** An idempotency key. Browsers keep `randomUUID` from pages on plain HTTP. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
