import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { refresh, useList } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { t } from "../i18n";
import { Button } from "../ui/basics";
import { Dialog } from "../ui/Dialog";
import { Failure, Loaded } from "../ui/requests";
import { ShareLink } from "./ShareLink";

interface ShareDialogProps {
  conversationId: string;
  /** The version on the canvas, or else the newest. */
  artifactId?: string;
  onClose: () => void;
}

export function ShareDialog({ conversationId: conversation_id, artifactId, onClose }: ShareDialogProps) {
  const [kind, setKind] = useState<Schemas["ShareKind"]>(artifactId ? "artifact" : "messages");
  const shares = useList(["shares", conversation_id], (paging) =>
    answer(api.GET("/v1/shares", { params: { query: { ...paging, conversation_id } } })),
  );
  const create = useMutation({
    mutationFn() {
      const body = { kind, artifact_id: kind === "artifact" ? artifactId : undefined };
      return answer(
        api.POST("/v1/conversations/{conversation_id}/shares", { params: { path: { conversation_id } }, body }),
      );
    },
    onSuccess: () => refresh("shares"),
  });
  return (
    <Dialog title={t("share.action")} onClose={onClose}>
      <p className="muted">{t("share.text")}</p>
      {artifactId && (
        <fieldset className="field">
          <legend>{t("share.what")}</legend>
          {(["artifact", "messages"] as const).map((option) => (
            <label key={option} className="row">
              <input type="radio" name="kind" checked={kind === option} onChange={() => setKind(option)} />
              {t(`share.kinds.${option}`)}
            </label>
          ))}
        </fieldset>
      )}
      <Loaded query={shares}>{(items) => items.map((share) => <ShareLink key={share.slug} share={share} />)}</Loaded>
      <Failure error={create.error} />
      <div className="actions">
        <Button onClick={onClose}>{t("common.done")}</Button>
        <Button className="primary" disabled={create.isPending} onClick={() => create.mutate()}>
          {t("share.create")}
        </Button>
      </div>
    </Dialog>
  );
}
