import { useList } from "../api/cache";
import { answer, api } from "../api/client";
import { t } from "../i18n";
import { ShareLink } from "../share/ShareLink";
import { TopBar } from "../shell/TopBar";
import { Loaded } from "../ui/requests";
import { Connections } from "./Connections";
import { OwnData } from "./OwnData";
import { Section } from "./Section";

export default function Account() {
  return (
    <>
      <TopBar title={t("account.title")} />
      <div className="scroller">
        <div className="column stack">
          <Connections />
          <Shares />
          <OwnData />
        </div>
      </div>
    </>
  );
}

function Shares() {
  const shares = useList(["shares"], (query) => answer(api.GET("/v1/shares", { params: { query } })));
  return (
    <Section title={t("account.shares")} text={t("account.sharesText")}>
      <Loaded query={shares}>
        {(items) =>
          items.length === 0 ? (
            <p className="muted">{t("account.noShares")}</p>
          ) : (
            items.map((share) => <ShareLink key={share.slug} share={share} />)
          )
        }
      </Loaded>
    </Section>
  );
}
