import type { UseInfiniteQueryResult, UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { language, t, wordsFor } from "../i18n";
import { Button, Loading, Notice } from "./basics";

/** The server's own account of a fault, which is in English. Other readers get it folded, unless they need it. */
export function ServerWords({ text, isNeeded }: { text: string; isNeeded: boolean }) {
  const words = (
    <p className="muted small" lang="en">
      {text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece))}
    </p>
  );
  if (language === "en" || isNeeded) return words;
  return (
    <details>
      <summary className="muted small">{t("errors.details")}</summary>
      {words}
    </details>
  );
}

/** With these, only the server's words say what to correct. */
const VAGUE = ["invalid_argument", "bad_file", "too_large", "blocked_by_hook"];

/** Says why a request failed, in the reader's language where the code is known, and then in the server's words. */
export function Failure({ error, onRetry }: { error: unknown; onRetry?: () => unknown }) {
  if (!error) return null;
  const code = error instanceof ApiError ? (error.code ?? "unreachable") : "";
  const meaning = wordsFor("errors", code);
  const retry = onRetry && (
    <Button className="slim" onClick={() => void onRetry()}>
      {t("common.retry")}
    </Button>
  );
  return (
    <Notice tone="bad" role="alert" action={retry}>
      <p>{meaning ?? t("errors.other")}</p>
      {error instanceof Error && error.message && (
        <ServerWords text={error.message} isNeeded={!meaning || VAGUE.includes(code)} />
      )}
    </Notice>
  );
}

interface LoadedProps<T> {
  query: UseQueryResult<T> | UseInfiniteQueryResult<T>;
  children: (data: T) => ReactNode;
}

/** A query's data, or what stands in for it. A list that has more pages gets a button for them. */
export function Loaded<T>({ query, children }: LoadedProps<T>) {
  if (query.data === undefined)
    return query.error ? <Failure error={query.error} onRetry={query.refetch} /> : <Loading />;
  return (
    <>
      {children(query.data)}
      {"hasNextPage" in query && query.hasNextPage && (
        <Button className="quiet" disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
          {t("common.more")}
        </Button>
      )}
    </>
  );
}
