import { keepPreviousData, MutationCache, QueryCache, QueryClient, useInfiniteQuery } from "@tanstack/react-query";
import { ApiError, isPassing, type Page, type Paging } from "./client";

/** A session that has ended leads back to the login screen, whichever request finds it out. */
export function noticeLogout(error: unknown) {
  if (error instanceof ApiError && error.status === 401) queryClient.setQueryData(["me"], null);
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeLogout }),
  mutationCache: new MutationCache({ onError: noticeLogout }),
  // The browser's idea of being offline says nothing of a server on the same machine.
  defaultOptions: {
    queries: {
      networkMode: "always",
      refetchOnReconnect: true,
      retry: (count, error) => count < 3 && isPassing(error),
    },
    mutations: { networkMode: "always" },
  },
});

export function refresh(...queryKey: unknown[]) {
  return queryClient.invalidateQueries({ queryKey });
}

/** A list that grows a page at a time. */
export function useList<T>(
  queryKey: unknown[],
  read: (paging: Paging) => Promise<Page<T>>,
  refetchInterval: number | false = false,
) {
  return useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => read({ page_size: 50, page_token: pageParam }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_page_token || undefined,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    placeholderData: keepPreviousData,
    refetchInterval,
  });
}
