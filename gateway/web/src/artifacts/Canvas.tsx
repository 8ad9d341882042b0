import { CalendarPlus, X } from "lucide-react";
import { memo } from "react";
import type { Schemas } from "../api/client";
import { t } from "../i18n";
import { moment } from "../i18n/format";
import { Button, IconButton, IconLink, Notice } from "../ui/basics";
import { ArtifactView, eventsOf } from "./ArtifactView";

interface CanvasProps {
  conversationId: string;
  /** Those with an artifact, oldest first. */
  messages: Schemas["Message"][];
  shown: string;
  onShow: (messageId?: string) => void;
  /** Whether it covers the chat, where the keyboard was. */
  takesFocus: boolean;
}

const View = memo(ArtifactView);

export default function Canvas({ conversationId, messages, shown, onShow, takesFocus }: CanvasProps) {
  const artifact = messages.find(({ id }) => id === shown)?.artifact;
  const versions = messages.filter((message) => message.artifact?.kind === artifact?.kind);
  const newest = versions.at(-1)?.id;
  return (
    <>
      <div className="top-bar">
        <h2 className="grow canvas-title">{t("canvas.title")}</h2>
        {versions.length > 1 && (
          <select
            className="input"
            aria-label={t("canvas.versions")}
            value={shown}
            onChange={(event) => onShow(event.target.value)}
          >
            {versions.map(({ id, created_at }, index) => (
              <option key={id} value={id}>
                {t("canvas.version", { number: index + 1 })} · {moment(created_at)}
              </option>
            ))}
          </select>
        )}
        {artifact && eventsOf(artifact)?.length ? (
          <IconLink
            icon={CalendarPlus}
            label={t("share.calendar")}
            href={`/v1/conversations/${conversationId}/calendar.ics?artifact_id=${shown}`}
            download
          />
        ) : null}
        <IconButton icon={X} label={t("canvas.close")} autoFocus={takesFocus} onClick={() => onShow()} />
      </div>
      <div className="scroller" tabIndex={0}>
        <div className="column stack">
          {shown !== newest && (
            <Notice
              tone="warn"
              action={
                <Button className="slim" onClick={() => onShow(newest)}>
                  {t("canvas.newest")}
                </Button>
              }
            >
              {t("canvas.earlier")}
            </Notice>
          )}
          {artifact && <View artifact={artifact} />}
        </div>
      </div>
    </>
  );
}
