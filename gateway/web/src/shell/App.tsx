import "./shell.css";

import { useQuery } from "@tanstack/react-query";
import { FlaskConical } from "lucide-react";
import { lazy, Suspense } from "react";
import { ErrorBoundary } from "react-error-boundary";
import { Route, Switch } from "wouter";
import { answer, api, ApiError } from "../api/client";
import { MeContext, useLoginOptions } from "../api/session";
import { t } from "../i18n";
import { Button, Loading } from "../ui/basics";
import { Loaded } from "../ui/requests";
import { Door } from "./Door";
import { Login, LoginLink } from "./Login";
import { Workspace } from "./Workspace";

const SharePage = lazy(() => import("../share/SharePage"));

export function App() {
  return (
    <div className="app">
      <DemoBanner />
      <ErrorBoundary fallback={<Crash />}>
        <Suspense fallback={<Loading />}>
          <Switch>
            <Route path="/s/:slug">{({ slug }) => <SharePage slug={slug} />}</Route>
            <Route path="/auth/link" component={LoginLink} />
            <Route component={Gate} />
          </Switch>
        </Suspense>
      </ErrorBoundary>
    </div>
  );
}

function Gate() {
  const me = useQuery({
    queryKey: ["me"],
    queryFn: () =>
      answer(api.GET("/v1/me")).catch((error: unknown) => {
        if (error instanceof ApiError && error.status === 401) return null;
        throw error;
      }),
  });
  return (
    <Loaded query={me}>
      {(me) =>
        me ? (
          <MeContext value={me}>
            <Workspace />
          </MeContext>
        ) : (
          <Login />
        )
      }
    </Loaded>
  );
}

function DemoBanner() {
  if (!useLoginOptions().data?.demo) return null;
  return (
    <aside className="banner" aria-label={t("demo.title")}>
      <FlaskConical />
      <p>
        <strong>{t("demo.title")}.</strong> {t("demo.text")}
      </p>
    </aside>
  );
}

/** Most often a part of the app that could not be fetched, as after an upgrade of the server. */
function Crash() {
  return (
    <Door title={t("crash.title")}>
      <p className="muted">{t("crash.text")}</p>
      <Button className="primary" onClick={() => location.reload()}>
        {t("crash.reload")}
      </Button>
    </Door>
  );
}
