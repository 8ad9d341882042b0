import type { UseInfiniteQueryResult, UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { t, wordsFor } from "../i18n";
import { Button, Loading, Notice } from "./basics";

/** Says why a request failed, in the reader's language where the code is known, and then in the server's words. */
export function Failure({ error, onRetry }: { error: unknown; onRetry?: () => unknown }) {
  if (!error) return null;
  const code = error instanceof ApiError ? (error.code ?? "unreachable") : "";
  const retry = onRetry && (
    <Button className="slim" onClick={() => void onRetry()}>
      {t("common.retry")}
    </Button>
  );
  return (
    <Notice tone="bad" role="alert" action={retry}>
      <p>{wordsFor("errors", code) ?? t("errors.other")}</p>
      {error instanceof Error && error.message && (
        <p className="muted small" lang="en">
          {error.message}
        </p>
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
