import "./asked.css";
import "./chat.css";

import { MessageCircleOff, PanelRight, Share2 } from "lucide-react";
import { lazy, Suspense, useEffect, useState } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { isMissing } from "../api/client";
import { useMe } from "../api/session";
import { t } from "../i18n";
import { dollars } from "../i18n/format";
import { ShareDialog } from "../share/ShareDialog";
import { TopBar } from "../shell/TopBar";
import { Button, Empty, IconButton, Loading, Notice } from "../ui/basics";
import { useMedia } from "../ui/hooks";
import { Loaded } from "../ui/requests";
import { useConversation, type Thread } from "./conversation";
import { Talk } from "./Talk";

const Canvas = lazy(() => import("../artifacts/Canvas"));

export default function Chat({ id }: { id: string }) {
  const query = useConversation(id);
  const isGone = isMissing(query.error);
  if (query.data && !isGone) return <Screen thread={query.data} />;
  return (
    <>
      <TopBar title={isGone ? t("chat.goneTitle") : undefined} />
      {isGone ? (
        <Empty icon={MessageCircleOff}>
          {t("chat.gone")}
          <Link href="/">{t("nav.newChat")}</Link>
        </Empty>
      ) : (
        <div className="column">
          <Loaded query={query}>{() => null}</Loaded>
        </div>
      )}
    </>
  );
}

function Screen({ thread }: { thread: Thread }) {
  const { conversation, activeRuns, withArtifacts, cost } = thread;
  const isOwn = conversation.user === useMe().user;
  const [isSharing, setSharing] = useState(false);
  const hasRoom = useMedia("(min-width: 1180px)");
  const newest = withArtifacts.at(-1)?.id;
  // A choice holds until a new version comes. With no choice, the newest is shown if it would not cover the chat.
  const [choice, setChoice] = useState<{ shown?: string; newest?: string }>({});
  const shown = choice.newest === newest ? choice.shown : hasRoom || choice.shown ? newest : undefined;
  const show = (id?: string) => setChoice({ shown: id, newest });
  // The sidebar shows what is left to spend.
  useEffect(() => void refresh("billing"), [cost, activeRuns.length]);

  return (
    <div className="chat">
      <div className="pane" hidden={shown !== undefined && !hasRoom}>
        <TopBar title={conversation.title || t("chat.untitled")}>
          {cost > 0 && (
            <span className="muted small figure total" title={t("chat.total")}>
              {dollars(cost)}
            </span>
          )}
          {isOwn && <IconButton icon={Share2} label={t("share.action")} onClick={() => setSharing(true)} />}
          {newest && (
            <IconButton
              icon={PanelRight}
              label={t("canvas.title")}
              aria-pressed={shown !== undefined}
              onClick={() => show(shown ? undefined : newest)}
            />
          )}
        </TopBar>
        <Talk thread={thread} isOwn={isOwn} onShow={show} />
      </div>
      {shown && (
        <section className="pane canvas" aria-label={t("canvas.title")}>
          <Suspense fallback={<Loading />}>
            <Canvas
              conversationId={conversation.id}
              messages={withArtifacts}
              shown={shown}
              onShow={show}
              takesFocus={!hasRoom}
            />
          </Suspense>
          {!hasRoom && activeRuns.some((run) => run.status === "waiting") && (
            <Notice
              tone="warn"
              role="status"
              action={
                <Button className="slim" onClick={() => show()}>
                  {t("canvas.toChat")}
                </Button>
              }
            >
              {t("chat.announce.waiting")}
            </Notice>
          )}
        </section>
      )}
      {isSharing && (
        <ShareDialog conversationId={conversation.id} artifactId={shown ?? newest} onClose={() => setSharing(false)} />
      )}
    </div>
  );
}
