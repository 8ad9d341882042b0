import "./console.css";

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { allPages, answer, api } from "../api/client";
import { useMe } from "../api/session";
import { t } from "../i18n";
import { TopBar } from "../shell/TopBar";
import { Audit } from "./Audit";
import { Budgets } from "./Budgets";
import { Keys } from "./Keys";
import { Runs } from "./Runs";
import { Servers } from "./Servers";
import { Spend } from "./Spend";
import { Statements } from "./Statements";
import { Timeline } from "./Timeline";

/** An admin may look at these for any tenant. */
const ACCOUNT_TABS = ["spend", "budgets", "keys", "statements"] as const;
const TABS = [...ACCOUNT_TABS, "runs", "audit", "servers"] as const;

const reveal = (tab: HTMLElement | null) => tab?.scrollIntoView({ block: "nearest", inline: "center" });

export default function Console() {
  const me = useMe();
  const isAdmin = me.role === "admin";
  const current = useLocation()[0].split("/")[2];
  const [tenant, setTenant] = useState(me.tenant_id);
  const { data: tenants = [] } = useQuery({
    queryKey: ["tenants"],
    queryFn: () => allPages((query) => answer(api.GET("/v1/admin/tenants", { params: { query } }))),
    enabled: isAdmin,
  });
  return (
    <>
      <TopBar title={t("console.title")}>
        {tenants.length > 1 && ACCOUNT_TABS.some((tab) => tab === current) && (
          <select
            className="input"
            aria-label={t("console.tenant")}
            value={tenant}
            onChange={(event) => setTenant(event.target.value)}
          >
            {tenants.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
        )}
      </TopBar>
      <nav className="tabs" aria-label={t("console.title")}>
        {TABS.filter((tab) => isAdmin || tab !== "keys").map((tab) => (
          <Link
            key={tab}
            href={`/console/${tab}`}
            aria-current={tab === current && "page"}
            ref={tab === current ? reveal : undefined}
          >
            {t(`${tab}.title`)}
          </Link>
        ))}
      </nav>
      <div className="scroller" tabIndex={0}>
        <div key={tenant} className="column stack console">
          <Switch>
            <Route path="/console/spend">
              <Spend tenant_id={tenant} />
            </Route>
            <Route path="/console/budgets">
              <Budgets tenant_id={tenant} />
            </Route>
            {isAdmin && (
              <Route path="/console/keys">
                <Keys tenant_id={tenant} />
              </Route>
            )}
            <Route path="/console/statements">
              <Statements tenant_id={tenant} />
            </Route>
            <Route path="/console/runs" component={Runs} />
            <Route path="/console/runs/:id">{({ id }) => <Timeline key={id} id={id} />}</Route>
            <Route path="/console/audit" component={Audit} />
            <Route path="/console/servers" component={Servers} />
            <Redirect to="/console/spend" replace />
          </Switch>
        </div>
      </div>
    </>
  );
}
