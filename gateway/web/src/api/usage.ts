import type { Schemas } from "./client";

/** Every token that the model read, from the cache or not. */
export function tokensIn(usage?: Schemas["Usage"] | null) {
  return usage ? usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens : 0;
}
