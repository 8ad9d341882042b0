import { useMutation, useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { useSearchParams } from "wouter";
import { refresh } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { t } from "../i18n";
import { moment } from "../i18n/format";
import { Button, Notice } from "../ui/basics";
import { Failure, Loaded } from "../ui/requests";
import { Section, Setting } from "./Section";

/** The user's accounts at MCP servers. An authorization page leads back here, with its outcome in the address. */
export function Connections() {
  const [outcome] = useSearchParams();
  const accounts = useQuery({ queryKey: ["accounts"], queryFn: () => answer(api.GET("/v1/accounts")) });
  return (
    <Section title={t("account.connections")} text={t("account.connectionsText")}>
      {outcome.has("connected") && accounts.data?.items.some((account) => account.connected_at) && (
        <Notice tone="good" role="status">
          {t("account.justConnected")}
        </Notice>
      )}
      {outcome.has("refused") && (
        <Notice tone="warn" role="status">
          {t("account.refused")}
        </Notice>
      )}
      <Loaded query={accounts}>
        {({ items }) =>
          items.length === 0 ? (
            <p className="muted">{t("account.noConnections")}</p>
          ) : (
            items.map((account) => <Connection key={account.server} account={account} />)
          )
        }
      </Loaded>
    </Section>
  );
}

function Connection({ account: { server, connected_at } }: { account: Schemas["Account"] }) {
  const disconnect = useMutation({
    mutationFn: () => answer(api.DELETE("/v1/accounts/{server}", { params: { path: { server } } })),
    onSuccess: () => refresh("accounts"),
  });
  return (
    <>
      <Setting
        icon={Plug}
        tone={connected_at ? "good" : "neutral"}
        title={server}
        text={connected_at ? t("account.since", { when: moment(connected_at) }) : t("account.notConnected")}
      >
        {connected_at ? (
          <Button disabled={disconnect.isPending} onClick={() => disconnect.mutate()}>
            {t("account.disconnect")}
          </Button>
        ) : (
          <a className="button primary" href={`/v1/accounts/${encodeURIComponent(server)}/connect`}>
            {t("account.connect")}
          </a>
        )}
      </Setting>
      <Failure error={disconnect.error} />
    </>
  );
}
