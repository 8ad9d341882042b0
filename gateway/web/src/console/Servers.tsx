import { useQuery } from "@tanstack/react-query";
import { Server as ServerIcon } from "lucide-react";
import { allPages, answer, api, type Schemas } from "../api/client";
import { t } from "../i18n";
import { Badge, Emblem, Empty, Notice, type Tone } from "../ui/basics";
import { Loaded } from "../ui/requests";
import { Heading } from "./layout";

async function readCatalogue() {
  let health: Pick<Schemas["ListToolsResponse"], "servers" | "set_aside"> | undefined;
  const tools = await allPages(async (query) => {
    const page = await answer(api.GET("/v1/tools", { params: { query } }));
    health ??= page;
    return page;
  });
  return (health?.servers ?? []).map((server) => ({
    ...server,
    tools: tools.filter((tool) => tool.server === server.name),
    setAside: health?.set_aside.filter((tool) => tool.server === server.name) ?? [],
  }));
}

const TONES: Record<string, Tone> = { ready: "good", down: "bad" };

export function Servers() {
  const catalogue = useQuery({ queryKey: ["servers"], queryFn: readCatalogue, refetchInterval: 10_000 });
  return (
    <>
      <Heading title={t("servers.title")} />
      <Loaded query={catalogue}>
        {(servers) =>
          servers.length === 0 ? (
            <Empty icon={ServerIcon}>{t("console.empty")}</Empty>
          ) : (
            <div className="servers">
              {servers.map(({ name, state, error, protocol_version, tools, setAside }) => (
                <article key={name} className="card stack">
                  <header className="row">
                    <Emblem icon={ServerIcon} tone={TONES[state] ?? "warn"} />
                    <div className="grow">
                      <h3>{name}</h3>
                      <p className="muted small">
                        {t("servers.tools", { count: tools.length })}
                        {protocol_version && ` · MCP ${protocol_version}`}
                      </p>
                    </div>
                    <Badge tone={TONES[state] ?? "warn"}>{t(`servers.states.${state}`)}</Badge>
                  </header>
                  {error && <Notice tone="bad">{error}</Notice>}
                  <ul className="bare">
                    {tools.map((tool) => (
                      <li key={tool.name} className="row" title={tool.description}>
                        <code className="grow clip">{tool.server_tool}</code>
                        {tool.permission === "ask" && <Badge tone="warn">{t("servers.asks")}</Badge>}
                      </li>
                    ))}
                  </ul>
                  {setAside.map(({ server_tool, reason }) => (
                    <Notice key={server_tool} tone="warn">
                      {t("servers.setAside", { tool: server_tool, reason })}
                    </Notice>
                  ))}
                </article>
              ))}
            </div>
          )
        }
      </Loaded>
    </>
  );
}
