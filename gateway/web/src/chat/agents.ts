import { useQuery } from "@tanstack/react-query";
import { allPages, answer, api } from "../api/client";

const staleTime = 60_000;

export function useAgents() {
  return useQuery({
    queryKey: ["agents"],
    queryFn: async () => (await answer(api.GET("/v1/agents"))).items,
    staleTime,
  });
}

export function useCommands(agent: string | undefined) {
  const { data = [] } = useQuery({
    queryKey: ["skills", agent],
    queryFn: () => allPages((paging) => answer(api.GET("/v1/skills", { params: { query: { ...paging, agent } } }))),
    enabled: agent !== undefined,
    staleTime,
  });
  return data.filter((skill) => skill.user_invocable);
}
