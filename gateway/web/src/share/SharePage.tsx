import "../chat/asked.css";
import "./share.css";

import { useQuery } from "@tanstack/react-query";
import { CalendarPlus, Printer } from "lucide-react";
import { lazy } from "react";
import { answer, api, isMissing, type Schemas } from "../api/client";
import { ArtifactView } from "../artifacts/ArtifactView";
import { t } from "../i18n";
import { moment } from "../i18n/format";
import { Door } from "../shell/Door";
import { PreferencesMenu } from "../shell/Preferences";
import { IconButton, Logo, Notice } from "../ui/basics";
import { useTitle } from "../ui/hooks";
import { Loaded } from "../ui/requests";

const Markdown = lazy(() => import("../ui/Markdown"));

export default function SharePage({ slug }: { slug: string }) {
  const share = useQuery({
    queryKey: ["share", slug],
    queryFn: () => answer(api.GET("/v1/shares/{slug}", { params: { path: { slug } } })),
    staleTime: Infinity,
  });
  if (isMissing(share.error)) {
    return (
      <Door title={t("share.goneTitle")}>
        <p className="muted">{t("share.gone")}</p>
      </Door>
    );
  }
  return (
    <div className="shared">
      <header className="column row">
        <span className="brand grow">
          <Logo /> Caravan
        </span>
        <div className="row screen-only">
          <PreferencesMenu />
          <IconButton icon={Printer} label={t("share.print")} onClick={() => print()} />
          {share.data?.has_calendar && (
            <a className="button primary" href={`/v1/shares/${slug}/calendar.ics`} download>
              <CalendarPlus /> {t("share.calendar")}
            </a>
          )}
        </div>
      </header>
      <main className="column stack">
        <Loaded query={share}>{(snapshot) => <Snapshot snapshot={snapshot} />}</Loaded>
      </main>
    </div>
  );
}

function Snapshot({
  snapshot: { title, artifact, messages, withheld_messages, created_at },
}: {
  snapshot: Schemas["Snapshot"];
}) {
  useTitle(title);
  return (
    <>
      <h1 className={artifact ? "unseen" : undefined}>{title || t("chat.untitled")}</h1>
      {artifact && <ArtifactView artifact={artifact} />}
      {messages.map(({ role, text }, index) => (
        <article key={index} className={role === "user" ? "asked" : undefined}>
          <h2 className="unseen">{t(role === "user" ? "chat.youSaid" : "chat.answer")}</h2>
          {role === "user" ? <p>{text}</p> : <Markdown text={text} />}
        </article>
      ))}
      {withheld_messages > 0 && <Notice>{t("share.withheld", { number: withheld_messages })}</Notice>}
      <p className="muted small">{t("share.shared", { when: moment(created_at) })}</p>
    </>
  );
}
